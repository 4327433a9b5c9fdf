/* Programs that have a compiler's marks, but do more than it does. */
#include "wrapper/compiler/family.h"

static const struct known_program programs[] = {
    /* ccshim has every mark, in these very tables. */
    {ANY_NAME, "CCSHIM_INSIDE", 1U << PROGRAM_UNKNOWN},
    /* zig has clang inside, behind a cache and variables of its own. */
    {ANY_NAME, "ZIG_", 1U << PROGRAM_UNKNOWN},
    {0},
};

const struct compiler_family family_look_alikes = {.name = "look-alikes", .programs = programs};
