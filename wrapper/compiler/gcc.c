#include "wrapper/compiler/family.h"

enum {
    DRIVER = 1U << PROGRAM_C_DRIVER | 1U << PROGRAM_RESOLVES_OWN_PATH |
             1U << PROGRAM_LISTS_LIBRARY_FOLDERS | 1U << PROGRAM_LISTS_HEADERS,
    PROPER = 1U << PROGRAM_SKIPS_COMMENTS | 1U << PROGRAM_RESOLVES_HEADERS |
             1U << PROGRAM_OBEYS_EPOCH | 1U << PROGRAM_IGNORES_INODES,
};

static const struct known_program programs[] = {
    {"gcc g++ cc c++ cpp *-gcc *-g++ *-cc *-c++ *-cpp", MARKS_OF_GCC_DRIVER,
     DRIVER | 1U << PROGRAM_READS_SPECS},
    {ANY_NAME, MARKS_OF_GCC_DRIVER, DRIVER | 1U << PROGRAM_READS_SPECS},
    {"collect2 lto-wrapper", "COLLECT_GCC", DRIVER},
    {"cc1 cc1plus cc1obj cc1objplus lto1", "GGC heuristics", PROPER},
    {0},
};

const struct compiler_family family_gcc = {
    .name = "gcc",
    .programs = programs,
    .crash_messages = STRINGS("internal compiler error", "signal terminated program",
                              "terminated with signal", "Please submit a full bug report"),
    .banners = STRINGS("Free Software Foundation"),
    .number = 1,
    .rule_names = "gcc",
};
