#include "tests/unit/fixture.h"

#include "wrapper/compiler/crosstool.h"
#include "wrapper/compiler/nvcc_words.h"

static const char *forwarded(const char *text) {
    return joined(nvcc_forward_host_flags(arena, split(text)));
}

TEST(routes) {
    const struct {
        const char *words;
        enum crosstool_route route;
    } cases[] = {
        {"-x cuda -c a.cc", ROUTE_CROSSTOOL},
        {"-fPIC -c a.cu", ROUTE_NVCC},
        {"-arch sm_80 -c a.cc", ROUTE_NVCC},
        {"-Werror all-warnings -c a.cc", ROUTE_NVCC},
        {"--cuda-path=/c -c a.cu", ROUTE_CROSSTOOL},
        {"-nocudainc a.o -L.", ROUTE_HOST},
        {"-fPIC -DNAME=a.cu -c a.cc", ROUTE_HOST},
        {"-Werror -c a.cc", ROUTE_HOST},
        {"-O2 -c a.cc", ROUTE_EITHER},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(crosstool_parse(arena, split(cases[i].words)).route, cases[i].route);
}

TEST(targets_differ_in_more_than_spelling) {
    assert_true(crosstool_same_target(arena, "x86_64-unknown-linux-gnu", "x86_64-redhat-linux"));
    assert_true(crosstool_same_target(arena, "arm64-linux-gnu", "aarch64-conda-linux-gnu"));
    assert_false(crosstool_same_target(arena, "x86_64-linux-musl", "x86_64-linux-gnu"));
    assert_false(crosstool_same_target(arena, "aarch64_be-linux-gnu", "aarch64-linux-gnu"));
    assert_false(crosstool_same_target(arena, "x86_64-apple-darwin", "x86_64-linux-gnu"));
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

MAIN(CASE(routes), CASE(targets_differ_in_more_than_spelling), CASE(a_correct_command_is_untouched),
     CASE(libraries_stay_inside_their_region), CASE(the_last_architecture_is_never_dropped))
