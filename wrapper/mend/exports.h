/* Converts a GNU linker's version script into the list of symbols that a Darwin linker takes. */
#pragma once

#include "cache/util/buffer.h"

struct exports {
    bool hides_the_rest; /* The list is of what to export; otherwise, of what to hide. */
    struct bytes list;
};

/* Fails on a script that is malformed, names C++ symbols by their source spelling, or makes an
 * exception to a pattern. */
bool exports_from_script(struct arena *arena, struct bytes script, struct exports *exports);
