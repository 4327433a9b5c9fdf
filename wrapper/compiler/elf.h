/* The little that ccshim needs from ELF files, of either width and byte order. */
#ifndef WRAPPER_COMPILER_ELF_H
#define WRAPPER_COMPILER_ELF_H

#include "cache/util/buffer.h"

/* The number of the architecture, from the start of a file; 0 if that is not ELF. */
unsigned elf_machine(struct bytes head);
/* NULL if the file names none, or is not ELF. */
const char *elf_interpreter(struct arena *arena, int fd);
/* How much of the start of a program it takes to run it; 0 if it is not ELF. */
uint64_t elf_loaded_size(int fd);
/* Whether any section is compressed, so that searching the file's bytes proves nothing. */
bool elf_has_compressed_section(int fd);

#endif
