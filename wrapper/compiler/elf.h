/* Reads the few things that ccshim needs from ELF files: 32-bit or 64-bit, in either byte order.
 * The file may be damaged, or not be ELF at all. */
#pragma once

#include "cache/util/strvec.h"

/* The number of the architecture, from the start of a file; 0 if that is not ELF. */
unsigned elf_machine(struct bytes head);
/* NULL if the file names none, or is not ELF. */
const char *elf_interpreter(struct arena *arena, int fd);
/* How much of the start of a program it takes to run it; 0 if it is not ELF. */
uint64_t elf_loaded_size(int fd);
/* Where a program's strings are likely to start; 0 if that is not known. */
uint64_t elf_constants_offset(int fd);
/* The address at which a program starts. */
uint64_t elf_entry(int fd);
/* Reads what a program has at an address. */
bool elf_read_loaded(int fd, uint64_t address, void *into, size_t size);
/* Whether any section is compressed, so that searching the file's bytes proves nothing. */
bool elf_has_compressed_section(int fd);
/* Writes what those sections hold to another file, where it can be searched. */
bool elf_expand_sections(int fd, int into);
/* Whether the byte at `offset` is in a section that a program has in memory when it runs. */
bool elf_is_loaded_at(struct bytes object, uint64_t offset);
/* Whether it is in one that the linker does not copy. */
bool elf_is_excluded_at(struct bytes object, uint64_t offset);
/* Whether a global symbol that is not weak has `text` in its name. Also true if that is unknown. */
bool elf_may_have_global(struct arena *arena, struct bytes object, const char *text);
/* The content of a section of a little-endian object; empty if there is none. References to other
 * sections are filled in as 32-bit offsets, which is how DWARF uses them. */
struct bytes elf_section(struct arena *arena, struct bytes object, const char *name);
/* The table of section names of the object that begins at `start`, as in an archive. */
struct bytes elf_section_names(struct arena *arena, int fd, uint64_t start);
/* Appends the names of the libraries that a shared one needs, and its lists of run paths. */
void elf_libraries(struct arena *arena, int fd, struct strvec *libraries, struct strvec *run_paths);
