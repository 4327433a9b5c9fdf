/* Finds a compiler's family, version and target by running it with --version and -dumpmachine.
 * The answer is remembered in the memo until the compiler's file changes. */
#pragma once

#include "wrapper/compiler/family.h"

struct identity {
    const struct compiler_family *family; /* NULL if unknown. */
    unsigned version[3];
    const char *triple;          /* With the command's flags taken into account. "" if unknown. */
    const char *os;              /* "darwin", "linux", "windows" or "". */
    struct strvec architectures; /* Several for a universal binary. */
};

struct identity identity_of(struct store *store, const struct compiler *compiler,
                            const struct command *command);

/* Appends what the compiler's answers depend on: its file, and the variables that steer it. Returns
 * whether the file is there. */
bool identity_describe(struct store *store, const struct compiler *compiler, struct buffer *key);

/* What the compiler prints when given this flag alone, or "". */
const char *identity_ask(struct store *store, const struct compiler *compiler, const char *flag);

const char *family_name(const struct compiler_family *family);
/* The word for a triple's or -arch's architecture: "x86_64", "i386", "arm64", "arm" or as given. */
const char *architecture_word(struct arena *arena, const char *triple);
const char *host_architecture(struct arena *arena);
