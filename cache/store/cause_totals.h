/* Counts misses by cause, for the journal's totals.
 *
 * There is no end to the causes, since each may name a file. So before the counts are saved or
 * shown, the rarest causes lose their subjects and are counted by kind alone. The sum stays exact.
 */
#pragma once

#include "cache/util/cause.h"
#include "cache/util/table.h"

struct cause_total {
    struct cause cause;
    uint64_t misses;
};

/* Start with all of it zero. */
struct cause_totals {
    struct cause_total **items;
    size_t count;
    struct table by_cause;
    uint64_t sum;
};

/* The subject is not copied. */
void cause_totals_add(struct arena *arena, struct cause_totals *totals, struct cause cause,
                      uint64_t misses);
/* The same counts, largest first, with at most `most` that have a subject. */
struct cause_totals cause_totals_ranked(struct arena *arena, struct cause_totals totals,
                                        size_t most);

void put_cause(struct buffer *buffer, struct cause cause);
/* A kind that only a later version knows reads as CAUSE_UNKNOWN. */
struct cause get_cause(struct reader *reader);
void put_cause_totals(struct buffer *buffer, struct cause_totals totals);
struct cause_totals get_cause_totals(struct arena *arena, struct reader *reader);
