/* Builds a text file into the program, as a NUL-terminated array called `name`. The path is from
 * the repository's root. Compilers leave it out of dependency files, so list it in the Makefile. */
#pragma once

/* The symbol is global, since under LTO its users may end up in another object. */
#ifdef __APPLE__
#define EMBED_LABEL(name) ".const\n.private_extern _" #name "\n_" #name
#else
#define EMBED_LABEL(name) ".section .rodata\n.globl " #name "\n.hidden " #name "\n" #name
#endif

#define EMBED_TEXT(name, path)                                                                     \
    __asm__(EMBED_LABEL(name) ":\n.incbin \"" path "\"\n.byte 0\n.text\n");                        \
    extern const char(name)[] __attribute__((visibility("hidden")))
