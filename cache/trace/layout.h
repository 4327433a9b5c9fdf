/* The byte format of stored facts, which encode.c writes and check.c reads. facts.h is the
 * interface.
 *
 *   facts = aliases group*
 *   group = root directory stamp open_count bytes(open fact*) bytes(covered fact*)
 *   fact  = flags name [answer] [node] [stamp] [mtime] [digest [outline]]
 *
 * `root` is 0, or one more than the index of the root that `directory` is relative to. "Covered"
 * facts hold as long as the directory's stamp is unchanged; "open" ones are checked one by one. */
#pragma once

#include "cache/trace/facts.h"
#include "cache/util/table.h"

struct group {
    uint64_t root;
    const char *directory; /* "" for the working directory, or for the root itself. */
    uint64_t stamp;
    uint64_t open_count;
    struct bytes open, covered;
};

void put_group(struct buffer *buffer, const struct group *group);
/* Makes `directory` whole, in `path`, with a final slash unless empty. Returns its length. */
bool get_group(struct reader *reader, struct strvec roots, struct group *group, char *path,
               size_t room, size_t *length);

/* `has_twin`: another file has the same content. The fact's path is its name in the group. */
void put_fact(struct buffer *buffer, const struct fact *fact, bool has_twin);
void get_fact(struct reader *reader, struct fact *fact, bool *has_twin);

/* A hash of which facts, taken in stored order, are about the same file, or about twins: files with
 * the same content and mtime. */
struct aliases {
    struct arena *arena;
    struct table first_seen;
    uint64_t position, sum;
};

void aliases_add(struct aliases *aliases, const struct fact *fact);

/* A step that only resolves a path cannot tell which node it is. */
static inline bool fact_has_node(const struct fact *fact) {
    return fact->kind != FACT_ABSENT && (fact->asks & (ASK_STAT | ASK_READ));
}
