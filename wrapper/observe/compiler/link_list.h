/* Parses the list of its inputs that a linker writes: the --dependency-file of the ELF linkers, or
 * the -dependency_info of those for Mach-O. */
#pragma once

#include "cache/util/strvec.h"

struct link_list {
    struct strvec read;
    struct strvec absent; /* Only Mach-O linkers list these. */
};

/* `text` is followed by a NUL. Fails if it is not a whole list. */
bool link_list_parse(struct arena *arena, struct bytes text, bool is_macho, struct link_list *list);
