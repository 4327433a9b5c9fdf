#include "cache/store/cause_totals.h"

#include <stdlib.h>

void cause_totals_add(struct arena *arena, struct cause_totals *totals, struct cause cause,
                      uint64_t misses) {
    cause.subject = cause.subject ? cause.subject : "";
    struct bytes key = bytes_of(arena_format(arena, "%d %s", cause.kind, cause.subject));
    struct cause_total *total = table_get(&totals->by_cause, key);
    if (!total) {
        total = ARENA_NEW(arena, struct cause_total, 1);
        total->cause = cause;
        table_put(arena, &totals->by_cause, key, total);
        *ARENA_PUSH(arena, totals->items, totals->count) = total;
    }
    total->misses += misses;
    totals->sum += misses;
}

static int by_rank(const void *first, const void *second) {
    const struct cause_total *a = *(struct cause_total *const *)first,
                             *b = *(struct cause_total *const *)second;
    if (a->misses != b->misses)
        return a->misses < b->misses ? 1 : -1;
    return a->cause.kind != b->cause.kind ? (int)a->cause.kind - (int)b->cause.kind
                                          : strcmp(a->cause.subject, b->cause.subject);
}

static void sort(struct cause_totals *totals) {
    if (totals->count)
        qsort(totals->items, totals->count, sizeof *totals->items, by_rank);
}

struct cause_totals cause_totals_ranked(struct arena *arena, struct cause_totals totals,
                                        size_t most) {
    struct cause_totals ranked = {0};
    sort(&totals);
    for (size_t i = 0, named = 0; i < totals.count; i++) {
        struct cause cause = totals.items[i]->cause;
        if (*cause.subject && ++named > most)
            cause.subject = "";
        cause_totals_add(arena, &ranked, cause, totals.items[i]->misses);
    }
    sort(&ranked);
    return ranked;
}

void put_cause(struct buffer *buffer, struct cause cause) {
    put_number(buffer, cause.kind);
    put_string(buffer, cause.subject ? cause.subject : "");
}

struct cause get_cause(struct reader *reader) {
    uint64_t kind = get_number(reader);
    const char *subject = get_string(reader);
    return kind < CAUSE_KIND_COUNT ? (struct cause){(enum cause_kind)kind, subject}
                                   : (struct cause){CAUSE_UNKNOWN, ""};
}

void put_cause_totals(struct buffer *buffer, struct cause_totals totals) {
    put_number(buffer, totals.count);
    for (size_t i = 0; i < totals.count; i++) {
        put_cause(buffer, totals.items[i]->cause);
        put_number(buffer, totals.items[i]->misses);
    }
}

struct cause_totals get_cause_totals(struct arena *arena, struct reader *reader) {
    struct cause_totals totals = {0};
    for (size_t left = get_count(reader); left && !reader->failed; left--) {
        struct cause cause = get_cause(reader);
        uint64_t misses = get_number(reader);
        if (misses)
            cause_totals_add(arena, &totals, cause, misses);
    }
    return totals;
}
