/* Encodes a step's facts for storing, and checks whether stored facts are still true. The check is
 * most of the work of a hit, so the encoding is made to need few system calls.
 *
 * A file costs one stat as long as its stamp (stamp.h) is unchanged. Facts are grouped by
 * directory, and one unchanged stamp of the directory confirms all the facts that depend only on
 * its list of names. Those are the majority: absent paths, and the components of a realpath.
 *
 * Compilers also notice aliases: two paths that are one file or, for gcc's `#pragma once`, two
 * files with the same content and mtime. So which inputs are aliases of each other is checked too.
 *
 * A path under one of the step's roots is stored relative to it, and checked under wherever that
 * root is now. */
#pragma once

#include "cache/trace/fact.h"
#include "cache/util/strvec.h"

/* `started_ns` is when the step began. `*identity` is the same for facts that say the same. */
struct bytes facts_encode(struct arena *arena, const struct fact *facts, size_t count,
                          struct strvec roots, int64_t started_ns, uint64_t *identity);

/* Fails if the bytes are malformed. */
bool facts_decode(struct arena *arena, struct bytes encoded, struct strvec roots,
                  struct fact **facts, size_t *count);

/* Takes out the stamps and nodes, which mean nothing on another machine. Fails if the bytes are
 * malformed, or would take undue memory to decode. */
bool facts_strip(struct arena *arena, struct strvec roots, struct bytes *encoded);

typedef bool fact_test(const struct fact *fact, void *context);

enum change { CHANGE_NONE, CHANGE_ALTERED, CHANGE_APPEARED, CHANGE_VANISHED, CHANGE_ALIASES };

struct check {
    struct arena *arena;
    struct memo *memo;
    struct strvec roots;
    const uint64_t *outputs; /* Nodes about to be overwritten: none may be an input. */
    size_t output_count;
    fact_test *is_exempt; /* From the check. It may be NULL. */
    void *context;

    enum change change; /* On failure: what is no longer so. */
    const char *path;   /* NULL if no one path is to blame. */
    unsigned asks;
    bool by_outline; /* On success: some file differs in its comments. */
};

bool facts_check(struct check *check, struct bytes encoded);
