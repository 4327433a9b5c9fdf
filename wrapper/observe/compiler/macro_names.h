/* A table by the names of macros. It is asked about every word of many files, and few of those are
 * in it, so a filter answers first. Start with all of it zero. */
#pragma once

#include "cache/util/table.h"

struct macro_names {
    struct table table;
    uint64_t filter[1 << 11];
};

static inline uint32_t macro_names_slot(struct bytes name) {
    uint32_t hash = 0;
    for (size_t i = 0; i < name.size; i++)
        hash = hash * 33 + (unsigned char)name.data[i];
    return hash & ((1U << 17) - 1);
}

/* As table_get and table_add. */
static inline void *macro_names_get(const struct macro_names *names, struct bytes name) {
    uint32_t slot = macro_names_slot(name);
    return names->filter[slot / 64] >> slot % 64 & 1 ? table_get(&names->table, name) : NULL;
}

static inline void macro_names_add(struct arena *arena, struct macro_names *names,
                                   struct bytes name, void *value) {
    uint32_t slot = macro_names_slot(name);
    names->filter[slot / 64] |= 1ULL << slot % 64;
    table_add(arena, &names->table, name, value);
}
