/* Lists the folders in which a step keeps seeking files in vain, so that neither the compiler nor
 * the recorder need ask the kernel about each one: see name_set.h.
 *
 * A list is used only until the step itself writes in that folder. If anyone else does, the
 * folder's stamp shows it at the end, and each path is then looked at by itself. */
#include "cache/trace/access.h"

#include "cache/trace/name_set.h"
#include "cache/util/clock.h"
#include "cache/util/paths.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Listing a folder costs about as much as this many lookups, and one more for each name in it. */
enum { ABSENCES_PER_LISTING = 4, BYTES_PER_NAME = 32, SMALLEST_FOLDER = 4096 };
/* A step with no more than this would not repay the cost. */
enum { ABSENCES_OF_SMALL_STEP = 300 };

struct listing {
    const char *path;      /* With its final slash, or "". */
    struct listing *above; /* If nothing is there: the nearest that exists. */
    size_t absences_left;  /* Until it is worth listing. 0 once that has been tried. */
    uint64_t stamp, node;  /* The stamp is 0 unless it is in the set. */
    struct listing *next_listed;
};

static const char *name_of(const struct listing *listing) {
    return *listing->path ? listing->path : ".";
}

static size_t folder_length(const char *path, size_t length) {
    while (length && path[length - 1] != '/')
        length--;
    return length;
}

static struct listing *nearest_folder(struct recorder *recorder, const char *path, size_t length) {
    struct bytes key = {path, folder_length(path, length)};
    struct listing *listing = table_get(&recorder->listings.by_path, key);
    struct stat status;
    if (!listing) {
        listing = ARENA_NEW(recorder->arena, struct listing, 1);
        listing->path = arena_copy(recorder->arena, key.data, key.size);
        table_put(recorder->arena, &recorder->listings.by_path, key, listing);
        if (stat(name_of(listing), &status) == 0)
            listing->absences_left =
                ABSENCES_PER_LISTING +
                (status.st_size > SMALLEST_FOLDER ? (size_t)status.st_size / BYTES_PER_NAME : 0);
        else if (errno == ENOENT && key.size > 1)
            listing->above = nearest_folder(recorder, path, key.size - 1);
    }
    return listing->above ? listing->above : listing;
}

static void put_in_table(struct name_set *set, uint64_t size, uint64_t hash) {
    atomic_store_explicit(&set->slots[name_set_find(set, size, hash)], hash | 1,
                          memory_order_release);
}

static bool add_hash(struct listings *listings, uint64_t hash) {
    struct name_set *set = listings->set;
    uint64_t size = listings->size;
    if (2 * ++listings->count > size) {
        if (size == NAME_SET_LAST_SIZE)
            return false;
        listings->size = size ? 2 * size : NAME_SET_FIRST_SIZE;
        for (size_t slot = size; slot < 2 * size; slot++)
            if (set->slots[slot] & 1)
                put_in_table(set, listings->size, set->slots[slot]);
        atomic_store(&set->size, listings->size);
    }
    put_in_table(set, listings->size, hash);
    return true;
}

/* Where case is ignored, a name that is not in ASCII may match one that is. */
static bool add_names(struct listings *listings, DIR *folder, uint64_t hash) {
    errno = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        uint64_t name = name_hash_entry(hash, entry->d_name);
        if (*entry->d_name != '.' && (!name || !add_hash(listings, name)))
            return false;
    }
    return !errno;
}

static uint64_t stamp_now(const struct recorder *recorder, int directory, const char *name,
                          struct stat *status) {
    uint64_t stamp = 0;
    return stat_trusted(recorder->memo, directory, name, 0, status, &stamp) && stamp
               ? hash_mix(stamp, (uint64_t)status->st_dev) | 1
               : 0;
}

static void try_listing(struct recorder *recorder, struct listing *listing) {
    struct listings *listings = &recorder->listings;
    uint64_t hash = name_hash_folder(listing->path, strlen(listing->path));
    struct stat status;
    /* This spelling fails for a folder that can be read but not searched. */
    DIR *folder = opendir(arena_concat(recorder->arena, listing->path, "."));
    if (!folder)
        return;
    uint64_t stamp = stamp_now(recorder, dirfd(folder), "", &status);
    if (stamp && is_settled(&status, clock_wall_ns()) && add_names(listings, folder, hash) &&
        add_hash(listings, hash)) {
        listing->stamp = stamp;
        listing->node = node_of(&status);
        listing->next_listed = listings->listed;
        listings->listed = listing;
    }
    closedir(folder);
}

void recorder_share_listings(struct recorder *recorder, struct name_set *set) {
    recorder->listings.set = set;
}

bool listings_rule_out(const struct recorder *recorder, const struct path_use *use) {
    const struct listings *listings = &recorder->listings;
    return use->is_absent && listings->set &&
           ((use->is_unlisted && !listings->were_withdrawn) ||
            name_set_rules_out(listings->set, use->path));
}

void listings_count_absence(struct recorder *recorder, const char *path) {
    if (!recorder->listings.set || ++recorder->listings.absences < ABSENCES_OF_SMALL_STEP)
        return;
    struct listing *listing = nearest_folder(recorder, path, strlen(path));
    if (listing->absences_left && !--listing->absences_left)
        try_listing(recorder, listing);
}

static void withdraw(struct recorder *recorder, struct listing *listing) {
    struct listings *listings = &recorder->listings;
    siblings_end(recorder);
    uint64_t hash = name_hash_folder(listing->path, strlen(listing->path));
    atomic_store(&listings->set->slots[name_set_find(listings->set, listings->size, hash)],
                 SLOT_REMOVED);
    listing->stamp = 0;
    listings->were_withdrawn = true;
}

/* Returns whether the list was still good. */
static bool confirm(struct recorder *recorder, struct listing *listing) {
    struct stat status;
    bool holds = stamp_now(recorder, AT_FDCWD, name_of(listing), &status) == listing->stamp;
    recorder->listings.were_stale |= !holds;
    return holds;
}

void listings_expect_write(struct recorder *recorder, const char *path) {
    struct listings *listings = &recorder->listings;
    struct stat status;
    if (!listings->set || stat(path_parent(recorder->arena, path), &status) != 0)
        return;
    for (struct listing *listing = listings->listed; listing; listing = listing->next_listed) {
        if (listing->stamp && listing->node == node_of(&status)) {
            confirm(recorder, listing);
            withdraw(recorder, listing);
        }
    }
}

bool recorder_confirm_listings(struct recorder *recorder) {
    struct listings *listings = &recorder->listings;
    struct stat status;
    for (struct listing *listing = listings->listed; listing; listing = listing->next_listed)
        if (listing->stamp && !confirm(recorder, listing))
            withdraw(recorder, listing);
    for (size_t i = 0; listings->were_stale && i < recorder->count; i++) {
        const struct path_use *use = recorder->uses[i];
        if (use->is_unlisted && !use->write && !listings_rule_out(recorder, use) &&
            lstat(use->path, &status) == 0)
            return false;
    }
    return true;
}

bool recorder_withdraw_listings(struct recorder *recorder) {
    bool were_right = recorder_confirm_listings(recorder);
    siblings_end(recorder);
    if (recorder->listings.set)
        atomic_store(&recorder->listings.set->size, 0);
    recorder->listings = (struct listings){0};
    return were_right;
}
