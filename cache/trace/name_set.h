/* The names in some folders, which tell that a path is absent with no system call.
 *
 * listings.c fills the set. The preloaded library reads it from other processes meanwhile, so the
 * lookup is all here and calls no function. The set holds a hash for each folder, as it was
 * spelled, and one for each name in it. A file system may ignore case, so names are hashed without
 * theirs, and only those in ASCII are ever ruled out. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NAME_SET_FIRST_SIZE = 1 << 9, NAME_SET_LAST_SIZE = 1 << 18, LONGEST_NAME = 255 };
/* What a slot holds if not a hash, which is odd. */
enum { SLOT_EMPTY = 0, SLOT_REMOVED = 2 };

/* A table with open addressing, at most half full. Its slots are those from `size` up to twice
 * that, so it can grow while a reader is still in the old one. Starts as zeros. */
struct name_set {
    _Atomic uint64_t size; /* A power of two, or 0 for no table. */
    _Atomic uint64_t slots[2 * NAME_SET_LAST_SIZE];
};

static inline uint64_t name_hash_add(uint64_t hash, unsigned char byte) {
    hash = (hash + byte + 1) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

/* Of a folder with its final slash, or of "" for the working directory. */
static inline uint64_t name_hash_folder(const char *path, size_t length) {
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = name_hash_add(hash, (unsigned char)path[i]);
    return hash;
}

/* Of the name that ends at the next slash. 0 if that is one which a list cannot rule out: a file
 * system may have names such as .zfs that it does not list. */
static inline uint64_t name_hash_entry(uint64_t folder, const char *name) {
    uint64_t hash = ~folder;
    size_t length = 0;
    for (unsigned char byte; (byte = (unsigned char)name[length]) && byte != '/'; length++) {
        if (byte >= 0x80)
            return 0;
        hash = name_hash_add(hash, byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte);
    }
    return length && *name != '.' && length <= LONGEST_NAME ? hash | 1 : 0;
}

/* The slot that has the hash, or else the empty one where it would go. */
static inline size_t name_set_find(const struct name_set *set, uint64_t size, uint64_t hash) {
    for (uint64_t at = hash >> 32;; at++) {
        size_t slot = size + (at & (size - 1));
        uint64_t held = atomic_load_explicit(&set->slots[slot], memory_order_acquire);
        if (held == SLOT_EMPTY || held == (hash | 1))
            return slot;
    }
}

static inline bool name_set_has(const struct name_set *set, uint64_t size, uint64_t hash) {
    return atomic_load(&set->slots[name_set_find(set, size, hash)]) == (hash | 1);
}

/* Whether a folder on the path is in the set, and lacks the next name. */
static inline bool name_set_rules_out(const struct name_set *set, const char *path) {
    uint64_t size = atomic_load(&set->size), folder = 0;
    for (const char *at = path; size && *at; folder = name_hash_add(folder, (unsigned char)*at++)) {
        if ((at > path && at[-1] != '/') || !name_set_has(set, size, folder))
            continue;
        uint64_t entry = name_hash_entry(folder, at);
        if (entry && !name_set_has(set, size, entry))
            return true;
    }
    return false;
}
