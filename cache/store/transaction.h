/* The state of an open LMDB transaction. Private to db.c and compact.c; others use db.h. */
#pragma once

#include "cache/store/db.h"

#include <lmdb.h>
#include <sys/stat.h>

enum { WRITE_WAIT_MS = 2000, MAP_SLACK = 8 << 20 };

struct db {
    const struct folder *folder;
    bool writing, locked;
    uint64_t growth, ceiling;
    struct stat file;
    MDB_env *env;
    MDB_txn *txn;
    MDB_cursor *cursor;
    MDB_dbi dbi;
    int error;
};

/* Whether an LMDB call worked. The first error fails the transaction. */
static inline bool check(struct db *db, int code) {
    if (code && code != MDB_NOTFOUND && !db->error)
        db->error = code;
    return !code;
}
