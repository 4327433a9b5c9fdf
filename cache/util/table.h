/* A hash table in an arena, from byte strings to pointers. Start with `struct table t = {0}`. */
#pragma once

#include "cache/util/buffer.h"

struct table {
    struct table_entry *entries;
};

/* NULL if the key is absent. */
void *table_get(const struct table *table, struct bytes key);
/* Copies the key, and replaces any earlier value. */
void table_put(struct arena *arena, struct table *table, struct bytes key, void *value);
/* For a key that is not there yet, and that lasts as long as the table. */
void table_add(struct arena *arena, struct table *table, struct bytes key, void *value);
