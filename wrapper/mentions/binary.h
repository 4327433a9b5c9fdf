/* Finds what a compiled program, a library or a file of data mentions: see mentions.h.
 *
 * Such a file may be huge, and any of its strings may be a name. So its names are not collected.
 * It is searched for the names of the variables that are set, whenever a result needs that, and the
 * answers are remembered by its content. */
#pragma once

#include "cache/store/memo.h"
#include "wrapper/mentions/mentions.h"

/* Adds a file that a program has read, or with `is_run` the program itself, to `mentions`.
 * Sets `any_variable` if a search cannot tell what it reads. */
void binary_read(struct mentions *mentions, struct memo *memo, const char *path, bool is_run);

/* Whether it has Rust's standard library in it. */
bool binary_is_rust(struct memo *memo, const char *path);

/* The hidden inputs whose functions in the C library a shared library names. This is for code that
 * runs inside a compiler, whose system calls cannot be told from the compiler's own. */
unsigned binary_hidden_inputs(const char *path);

/* Whether it belongs to the C library, or is another common library that reads no variable but for
 * the sake of calls that are observed, or of a terminal. */
bool binary_is_support(const char *path);

/* Sets `found[i]` if the file mentions `names[i]`. Fails unless it has that digest. */
bool binary_search(struct arena *arena, struct memo *memo, const char *path, struct digest digest,
                   struct strvec names, bool *found);

/* Smaller files are quicker to search than to look up. */
enum { BINARY_WORTH_REMEMBERING = 256 << 10 };
