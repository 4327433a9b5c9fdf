/* nvcc's command lines and the crosstool convention, a word to a line. */
#include "tests/fuzz/harness.h"

#include "wrapper/compiler/crosstool.h"
#include "wrapper/compiler/nvcc_words.h"

void fuzz_seeds(struct arena *arena) {
    static const char *const commands[] = {
        "-c a.cu -O 2 -ccbin g++ -gencode arch=compute_35,code=sm_35 -arch=sm_80 -optf options",
        "-x cuda -c a.cc --cuda-gpu-arch=sm_75 --cuda-include-ptx=all -nvcc_options=ftz=true",
        "-x cuda a.cu -DA=$b,c -isystemx -Xcuda-ptxas -v -Xcuda-fatbinary=-z -frandom-seed=1",
        "--cuda-path=c --target=arm64-linux --offload-arch=sm_80,sm_90 --no-cuda-gpu-arch=all a.cu",
        "a.o -Wl,--whole-archive b.a -l c -Wl,--no-whole-archive -Werror all-warnings -std=gnu++2a",
        "--forward-unknown-opts -Xcompiler -fPIC --cuda_log -Werror=reorder -optf=options"};
    put_file("options", bytes_of("-ccbin clang++ -arch sm_50\n"));
    for (size_t i = 0; i < COUNT(commands); i++)
        seed(bytes_of(strvec_join(arena, strvec_split(arena, commands[i], ' '), '\n')));
}

void fuzz_one(struct arena *arena, struct bytes input) {
    struct strvec words = strvec_split(arena, arena_copy(arena, input.data, input.size), '\n');
    struct strvec supported = strvec_split(arena, "compute_75 compute_80", ' '), dropped = {0};
    struct crosstool_command call = crosstool_parse(arena, words);
    if (call.target)
        REQUIRE(crosstool_same_target(arena, call.target, call.target));
    crosstool_for_gcc(arena, crosstool_to_host(arena, call.words));
    if (call.route == ROUTE_CROSSTOOL)
        words = crosstool_for_clang(arena, crosstool_to_nvcc(arena, call.words, 13));
    nvcc_forward_host_flags(arena, words);
    REQUIRE(nvcc_named_host(nvcc_with_host(arena, words, "g++")));
    struct strvec kept = nvcc_drop_architectures(arena, words, supported, &dropped);
    REQUIRE(dropped.count ? kept.count < words.count : strvec_equal(kept, words));
}
