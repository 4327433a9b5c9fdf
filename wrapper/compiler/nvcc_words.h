/* Reads and rewrites nvcc's command lines. It works on plain words, because the option table
 * describes gcc's syntax and not nvcc's. */
#pragma once

#include "cache/util/strvec.h"

/* Walks over a command, an option at a time. gcc's and clang's options may be among nvcc's.
 *
 *     for (struct nvcc_cursor at = {.words = words}; nvcc_advance(&at);)
 */
struct nvcc_cursor {
    struct strvec words;
    size_t next;
    const char *word, *value; /* The value is the word after it, or NULL. */
};

bool nvcc_advance(struct nvcc_cursor *at);
void nvcc_copy_option(struct arena *arena, struct strvec *words, const struct nvcc_cursor *at);
/* The value of an option of either name, after "=" or in the next word; or NULL. */
const char *nvcc_value_of(const struct nvcc_cursor *at, const char *name, const char *long_name);
/* The value of a -x, or NULL. */
const char *nvcc_language_in(const struct nvcc_cursor *at);
/* Whether gcc or clang has the option, and nvcc does not. */
bool nvcc_is_gcc_style(const struct nvcc_cursor *at);
/* Whether nvcc has the option, and gcc does not. */
bool nvcc_is_own_option(const struct nvcc_cursor *at);

/* Appends the option that gives the host compiler this word. */
void nvcc_pass_to_host(struct arena *arena, struct strvec *words, const char *flag);
/* Hands the flags that nvcc would reject to the host compiler or the linker. */
struct strvec nvcc_forward_host_flags(struct arena *arena, struct strvec words);

/* With the contents of each --options-file in its place. */
struct strvec nvcc_expand(struct arena *arena, struct strvec words);
/* With this host compiler in place of any other. */
struct strvec nvcc_with_host(struct arena *arena, struct strvec words, const char *host);
/* The value of -ccbin, or NULL. */
const char *nvcc_named_host(struct strvec words);

/* Without the -gencode and -arch options for architectures outside `supported` ("compute_75"),
 * whose names go to `dropped`. Unchanged if none would remain. */
struct strvec nvcc_drop_architectures(struct arena *arena, struct strvec words,
                                      struct strvec supported, struct strvec *dropped);
