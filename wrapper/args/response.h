/* Reads and writes response files. The argument `@file` stands for the words in that file, which
 * may name more such files. */
#pragma once

#include "cache/util/digest.h"
#include "cache/util/reason.h"
#include "cache/util/strvec.h"

struct response_file {
    const char *path;
    struct digest digest;
};

struct expansion {
    struct strvec words;
    struct response_file *files;
    size_t file_count;
    /* Compilers might disagree with `words`, or a file was left unread: it was past a limit, or
     * a pipe, which only the compiler may drain. */
    bool is_ambiguous;
    struct bypass excess; /* The limit of docs/limits.md that was passed, if any. */
    size_t size;          /* Of the files together. */
};

struct expansion response_expand(struct arena *arena, struct strvec arguments);

/* Splits text as gcc and clang do. Returns false where they would differ, or on stopping at the
 * limit on arguments. */
bool response_split(struct arena *arena, struct bytes text, struct strvec *words);

/* The text of a response file for these words, none of which may be empty. */
struct bytes response_join(struct arena *arena, struct strvec words);
