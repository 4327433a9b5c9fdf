#include "wrapper/compiler/family.h"

enum {
    CLANG = 1U << PROGRAM_C_DRIVER | 1U << PROGRAM_SKIPS_COMMENTS |
            1U << PROGRAM_KEEPS_HEADER_PATHS | 1U << PROGRAM_SEEKS_TOOLKITS |
            1U << PROGRAM_INTEGRATED | 1U << PROGRAM_HASHES_SOURCES | 1U << PROGRAM_WRITES_ASTS |
            1U << PROGRAM_OMITS_FLAGS | 1U << PROGRAM_WIDE_DEPENDENCIES |
            1U << PROGRAM_READS_CONFIGURATION,
};

/* They come from its main function, so they are in the program even where the rest of clang is a
 * shared library, and are not in the other tools that link that library. */
static const char marks[] = "clang -cc1as [options] file...\nCCC_OVERRIDE_OPTIONS";

static const struct known_program programs[] = {
    {"clang clang++ clang-cpp cc c++ gcc g++ *-clang *-clang++", marks, CLANG},
    {"clang clang++ cc c++ gcc g++ llvm-gcc llvm-g++", "libxcselect.dylib\nxcselect_invoke_xcrun",
     CLANG | 1U << PROGRAM_SEEKS_XCODE},
    {ANY_NAME, marks, CLANG},
    {0},
};

const struct compiler_family family_llvm_clang = {
    .name = "llvm-clang",
    .programs = programs,
    .crash_messages =
        STRINGS("failed due to signal", "frontend command failed", "unable to execute command",
                "PLEASE submit a bug report", "LLVM ERROR", "error in backend"),
    .banners = STRINGS("clang version", "oneAPI"),
    .number = 2,
    .rule_names = "clang llvm-clang",
    .takes_target = true,
};

const struct compiler_family family_apple_clang = {
    .name = "apple-clang",
    .banners = STRINGS("Apple clang", "Apple LLVM"),
    .number = 3,
    .rule_names = "clang apple-clang",
    .takes_target = true,
};
