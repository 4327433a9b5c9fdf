/* Runs read and write transactions on the LMDB file. Only cache/store and the maintenance commands
 * use this.
 *
 * LMDB's own locking identifies processes by pid, which fails across pid namespaces, so it is off
 * and an flock is held instead. The file is open only during a transaction, so no descriptor
 * reaches a child and the map always fits the file.
 *
 * LMDB trusts its file, so each value ends with a checksum of itself and its key, and a fault or a
 * failed assertion abandons the transaction and discards the file. Commits are not synced: a power
 * cut can lose or damage entries, which the checksums then reject. */
#pragma once

#include "cache/store/db_file.h"
#include "cache/store/memo.h"
#include "cache/util/reason.h"

#define DB_LOCK "lock"

struct db;

struct db_result {
    void *data;
    size_t size;
};

/* Returns false to abort. It may be left by longjmp, so it must own nothing but arena memory. */
typedef bool db_body(struct db *db, void *context);

/* A reader that cannot get the lock soon goes on without it, and copies what it reads. A missing
 * file reads as an empty one without calling `body`. */
bool db_read(const struct folder *folder, db_body *body, void *context, struct bypass *bypass);
/* `growth` estimates the bytes to be added. `body` is run again if they did not fit. It runs in a
 * child, since LMDB writing to a damaged page can wreck the heap before it faults; so of what it
 * changes in memory, only `result` comes back. */
bool db_write(struct memo *memo, uint64_t growth, db_body *body, void *context,
              struct db_result result, struct bypass *bypass);

/* The same, but the file may not grow beyond `ceiling` bytes. If that is why it fails, it sets
 * `*hit_ceiling` and leaves `bypass` alone. */
bool db_write_within(struct memo *memo, uint64_t growth, uint64_t ceiling, bool *hit_ceiling,
                     db_body *body, void *context, struct db_result result, struct bypass *bypass);

enum db_found { DB_ABSENT, DB_SOUND, DB_DAMAGED };

struct db_item {
    struct bytes key, value; /* Valid until the transaction ends or writes. */
};

enum db_found db_get(struct db *db, struct bytes key, struct bytes *value);
/* The first item whose key starts with `prefix` and, if `after` is not empty, sorts after that. */
enum db_found db_next(struct db *db, struct bytes prefix, struct bytes after, struct db_item *item);
/* After an error these do nothing, and the transaction fails when it ends. */
void db_put(struct db *db, struct bytes key, struct bytes value);
void db_delete(struct db *db, struct bytes key);

/* Declares the file damaged beyond repair. */
void db_mark_damaged(struct db *db);

/* Bytes in pages that are in use. */
uint64_t db_used(struct db *db);
/* Rewrites the file without its free pages. Builds can read meanwhile. */
bool db_compact(const struct folder *folder, struct bypass *bypass);
