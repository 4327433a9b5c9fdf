/* Parses the lists that a linker writes or reads. Above all, that is the list of its inputs: the
 * --dependency-file of the ELF linkers, or the -dependency_info of those for Mach-O. */
#pragma once

#include "cache/util/strvec.h"

struct link_list {
    struct strvec read;
    struct strvec absent; /* Only Mach-O linkers list these. */
};

/* `text` is followed by a NUL. Fails if it is not a whole list. */
bool link_list_parse(struct arena *arena, struct bytes text, bool is_macho, struct link_list *list);

#define LINK_NO_LIBRARY "ccshim-no-such-library"

/* What GNU ld and gold print with --verbose while they seek that library. Appends the folders that
 * they try, and the scripts that they open. */
void link_list_parse_attempts(struct arena *arena, const char *text, struct strvec *folders,
                              struct strvec *scripts);
/* An ld.so.conf. Appends its folders, and the patterns for the files that it includes. */
void link_list_parse_loader_folders(struct arena *arena, const char *text, struct strvec *folders,
                                    struct strvec *patterns);
