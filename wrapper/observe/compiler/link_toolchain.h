/* What the driver adds to a link, which linker it runs, and where that one looks by itself. The
 * answer is kept for all links that differ only in their inputs, outputs and -Wl options. */
#pragma once

#include "wrapper/observe/compiler/inference.h"

enum link_trait {
    LINK_MACHO = 1 << 0,
    LINK_FOLLOWS_NEEDED = 1 << 1, /* It opens the libraries that a shared library needs. */
    LINK_MAKES_DSYM = 1 << 2,     /* The driver then runs dsymutil. */
};

struct link_toolchain {
    unsigned traits;
    struct strvec words;          /* The driver's own, for the linker. */
    struct strvec folders;        /* The linker's own, for libraries. */
    struct strvec sysroots;       /* The one that the linker was built with. */
    struct strvec needed_folders; /* From ld.so.conf. */
};

/* Records the facts of the toolchain too. */
bool link_toolchain_ask(struct inference *inference, struct link_toolchain *toolchain);
/* The words of the command that the driver only passes on to the linker, in order. */
struct strvec link_typed_words(const struct step *step);
