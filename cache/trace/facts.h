/* A step's facts in stored form, laid out so that checking them takes few system calls.
 *
 * Facts are grouped by directory. While a directory keeps its stamp, its names still lead to the
 * same kinds of thing, which covers most facts: absent paths, and the steps of a realpath. A file
 * costs one stat while it keeps its own. Compilers also notice when two paths are one file, and
 * gcc's `#pragma once` when two files have the same content and mtime, so the pattern of such
 * likenesses is a fact as well.
 *
 * A path under one of the step's roots is stored relative to it, and checked under wherever that
 * root is now. */
#ifndef CACHE_TRACE_FACTS_H
#define CACHE_TRACE_FACTS_H

#include "cache/trace/fact.h"
#include "cache/util/strvec.h"

/* `started_ns` is when the step began. `*identity` is the same for facts that say the same. */
struct bytes facts_encode(struct arena *arena, const struct fact *facts, size_t count,
                          struct strvec roots, int64_t started_ns, uint64_t *identity);

/* Fails if the bytes are malformed. */
bool facts_decode(struct arena *arena, struct bytes encoded, struct strvec roots,
                  struct fact **facts, size_t *count);

enum change { CHANGE_NONE, CHANGE_ALTERED, CHANGE_APPEARED, CHANGE_VANISHED, CHANGE_LIKENESS };

struct check {
    struct arena *arena;
    struct memo *memo;
    struct strvec roots;
    const uint64_t *outputs; /* Nodes about to be overwritten: none may be an input. */
    size_t output_count;

    enum change change; /* On failure: what is no longer so. */
    const char *path;   /* NULL if no one path is to blame. */
    unsigned asks;
    bool by_outline; /* On success: some file differs in its comments. */
};

bool facts_check(struct check *check, struct bytes encoded);

#endif
