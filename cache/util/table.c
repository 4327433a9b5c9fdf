#include "cache/util/table.h"

#include "cache/util/digest.h"

#define uthash_malloc(size) arena_alloc(arena, size)
#define uthash_free(memory, size) ((void)0)
#define HASH_FUNCTION(key, size, result) ((result) = (unsigned)hash_of(key, size, 0))
#include <uthash.h>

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
    if (!entry) {
        entry = ARENA_NEW(arena, struct table_entry, 1);
        const char *copy = arena_copy(arena, key.data, key.size);
        HASH_ADD_KEYPTR(hh, table->entries, copy, key.size, entry);
    }
    entry->value = value;
}
