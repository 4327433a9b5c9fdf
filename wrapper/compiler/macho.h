/* Reads which libraries a Mach-O file needs. The file may be damaged, or not be Mach-O at all. */
#pragma once

#include "cache/util/strvec.h"

/* Appends the names of its libraries and its run paths, for each architecture that it has. */
void macho_libraries(struct arena *arena, int fd, struct strvec *libraries, struct strvec *rpaths);
/* Appends the words for the linker in the object that begins at `start`, such as "-lz". */
void macho_linker_options(struct arena *arena, int fd, uint64_t start, struct strvec *words);

enum { MACHO_MOST_SLICES = 16 };

/* Where the part for each architecture of a universal file begins. Any other file has one, at 0. */
size_t macho_slices(int fd, uint64_t starts[MACHO_MOST_SLICES]);
