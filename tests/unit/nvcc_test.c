#include "tests/unit/fixture.h"

#include "wrapper/compiler/nvcc_words.h"

static const char *forwarded(const char *text) {
    return joined(nvcc_forward_host_flags(arena, split(text)));
}

TEST(routes) {
    const struct {
        const char *words;
        enum nvcc_route route;
    } cases[] = {
        {"-x cuda -c a.cc", ROUTE_CROSSTOOL}, {"-fPIC -c a.cu", ROUTE_NVCC},
        {"-arch sm_80 -c a.cc", ROUTE_NVCC},  {"-Werror all-warnings -c a.cc", ROUTE_NVCC},
        {"-Werror -c a.cc", ROUTE_HOST},      {"-O2 -c a.cc", ROUTE_EITHER},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(nvcc_route(arena, split(cases[i].words)), cases[i].route);
}

TEST(a_correct_command_is_untouched) {
    const char *text =
        "-Xcompiler -fPIC -Werror all-warnings -O 3 -fmad=true -g -m64 -std=c++17 -c a.cu";
    assert_string_equal(forwarded(text), joined(split(text)));
}

TEST(libraries_stay_inside_their_region) {
    assert_string_equal(
        forwarded("a.o -Wl,--whole-archive b.a -Wl,--no-whole-archive c.a"),
        "a.o|-Xlinker=--whole-archive|-Xlinker=b.a|-Xlinker=--no-whole-archive|c.a");
}

TEST(the_last_architecture_is_never_dropped) {
    struct strvec dropped, supported = split("compute_80");
    struct strvec words = split("-arch=sm_60 -gencode arch=compute_80,code=sm_80");
    assert_string_equal(joined(nvcc_drop_architectures(arena, words, supported, &dropped)),
                        "-gencode|arch=compute_80,code=sm_80");
    assert_string_equal(joined(dropped), "compute_60");
    words = split("-arch=sm_60 -gencode=arch=compute_61,code=sm_61");
    assert_true(strvec_equal(nvcc_drop_architectures(arena, words, supported, &dropped), words));
    assert_int_equal(dropped.count, 0);
}

MAIN(CASE(routes), CASE(a_correct_command_is_untouched), CASE(libraries_stay_inside_their_region),
     CASE(the_last_architecture_is_never_dropped))
