/* Lists the kinds of cause that a miss can have, with the name and the words that `stats` and the
 * report show. The journal stores their numbers, so add new ones only at the end. */
#pragma once

#include "cache/util/arena.h"

/* clang-format off */
#define CAUSE_KINDS(X) \
    X(UNKNOWN, "unknown", "the cause is not on record") \
    X(NEW, "new", "not built before") \
    X(SOURCE, "source", "the source differs") \
    X(FILE, "file", "an input differs") \
    X(FILE_STATUS, "file_status", "only the time, mode or inode of an input differs") \
    X(FLAG, "flag", "a flag differs") \
    X(VARIABLE, "variable", "a variable differs") \
    X(COMPILER, "compiler", "the compiler or one of its programs differs") \
    X(FOLDER, "folder", "the result is tied to another folder") \
    X(MACHINE, "machine", "the machine, the user or the terminal differs") \
    X(OUTPUT, "output", "an existing output differs") \
    X(EVICTED, "evicted", "the result was evicted, or the cache was cleared") \
    X(REFRESH, "refresh", "the cache setting is refresh") \
    X(CACHE, "cache", "the cache could not supply the result") \
    X(REMOTE, "remote", "no result in the remote cache holds here")
/* clang-format on */

enum cause_kind {
#define AS_ENUMERATOR(id, name, text) CAUSE_##id,
    CAUSE_KINDS(AS_ENUMERATOR)
#undef AS_ENUMERATOR
        CAUSE_KIND_COUNT
};

/* The part of an explanation that many misses can share, so that they can be counted together. */
struct cause {
    enum cause_kind kind;
    /* Such as a variable's name or a header's path, but never a value. NULL or "" for none. */
    const char *subject;
};

/* The kind's name in JSON. */
const char *cause_name(enum cause_kind kind);
/* Such as "a variable differs: CI_JOB_ID". */
const char *cause_text(struct arena *arena, struct cause cause);
