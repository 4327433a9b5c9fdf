#include "cache/util/table.h"

#include "cache/util/digest.h"

#define uthash_malloc(size) arena_alloc(arena, size)
#define uthash_free(memory, size) ((void)0)
#define HASH_FUNCTION(key, size, result) ((result) = (unsigned)hash_of(key, size, 0))
#include <uthash.h>
/* Each link of a chain is a miss of the processor's cache, so the table grows sooner. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 7U

struct table_entry {
    void *value;
    UT_hash_handle hh;
};

static struct table_entry *find(const struct table *table, struct bytes key) {
    struct table_entry *entry;
    HASH_FIND(hh, table->entries, key.data, key.size, entry);
    return entry;
}

void *table_get(const struct table *table, struct bytes key) {
    struct table_entry *entry = find(table, key);
    return entry ? entry->value : NULL;
}

void table_put(struct arena *arena, struct table *table, struct bytes key, void *value) {
    struct table_entry *entry = find(table, key);
    if (entry)
        entry->value = value;
    else
        table_add(arena, table, (struct bytes){arena_copy(arena, key.data, key.size), key.size},
                  value);
}

void table_add(struct arena *arena, struct table *table, struct bytes key, void *value) {
    struct table_entry *entry = ARENA_NEW(arena, struct table_entry, 1);
    entry->value = value;
    HASH_ADD_KEYPTR(hh, table->entries, key.data, key.size, entry);
}
