/* Sorts a linker's words by what they make it read and write. An option that is not in the tables
 * here might do anything, so the link is then not cached. */
#pragma once

#include "wrapper/observe/compiler/inference.h"

struct link_options {
    bool is_macho;           /* Set by the caller. Otherwise it is ELF. */
    bool may_be_static;      /* An archive may be chosen though a shared library lies beside it. */
    struct strvec files;     /* Read at this path, if they are there. */
    struct strvec names;     /* Of files that are sought in each of `folders`. */
    struct strvec libraries; /* The same, with "lib" and an extension. */
    struct strvec frameworks;
    struct strvec folders, framework_folders, sysroots;
    struct strvec run_paths; /* Where GNU ld seeks the libraries that a shared one needs. */
    struct strvec outputs;   /* Besides the main one. */
    const char *list;        /* The output in which it is asked to list its inputs, or NULL. */
    const char *emulation;   /* The value of -m, or NULL. */
};

/* `by_driver`: the words are the toolchain's, which may have options that the user's may not. */
bool link_options_add(struct inference *inference, struct link_options *options,
                      struct strvec words, bool by_driver);

/* Appends a text to a list that lacks it. */
void link_add_once(struct arena *arena, struct strvec *list, const char *text);
