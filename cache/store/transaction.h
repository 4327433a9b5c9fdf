/* The state of an open LMDB transaction. Private to db.c and compact.c; others use db.h. */
#pragma once

#include "cache/store/db.h"

#include <errno.h>
#include <lmdb.h>
#include <sys/stat.h>

enum { WRITE_WAIT_MS = 2000, MAP_SLACK = 8 << 20 };

struct db {
    const struct folder *folder;
    const char *name; /* Of the file. */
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
#ifdef MDB_SHORT_WRITE
    /* As LMDB 0.9 reports it. A code of LMDB's own would be taken for damage. */
    code = code == MDB_SHORT_WRITE ? EIO : code;
#endif
    if (code && code != MDB_NOTFOUND && !db->error)
        db->error = code;
    return !code;
}
