/* The sections of a little-endian ELF object, from bytes that may be damaged. */
#ifndef WRAPPER_DRIVER_SECTIONS_H
#define WRAPPER_DRIVER_SECTIONS_H

#include "cache/util/buffer.h"

/* Empty if there is no such section. References to other sections are filled in as 32-bit offsets,
 * which is how DWARF uses them. */
struct bytes section_named(struct arena *arena, struct bytes bytes, const char *name);

/* A little-endian number of at most 8 bytes. */
uint64_t get_fixed(struct reader *reader, size_t size);

#endif
