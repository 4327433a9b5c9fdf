/* Other compiler caches and distributors. A step that runs one is not cached. */
#include "wrapper/compiler/family.h"

static const struct known_program programs[] = {
    {"ccache sccache buildcache distcc icecc recc", "", 1U << PROGRAM_OTHER_CACHE},
    {0},
};

const struct compiler_family family_other_caches = {.name = "other caches", .programs = programs};
