/* Rewriting the store's file without its free pages. */
#include "cache/store/transaction.h"

#include "cache/util/files.h"
#include "cache/util/progress.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* Pages are copied through our own transaction's map, so that a fault stays in this thread. */
static bool copy_items(struct db *db, void *context) {
    enum { BATCH_BYTES = 4 << 20 };
    const char *path = context;
    MDB_env *copy = NULL;
    MDB_txn *txn = NULL;
    MDB_dbi dbi = 0;
    MDB_val key, value;
    unsigned flags = MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOTLS | MDB_NOSYNC;
    size_t batch = 0;
    uint64_t copied = 0, total = db_used(db);
    struct progress progress = {.label = "Shrinking the file, in KiB"};
    progress_show(&progress, 0, total >> 10);
    if (check(db, mdb_env_create(&copy)) &&
        check(db, mdb_env_set_mapsize(copy, 2 * total + MAP_SLACK)) &&
        check(db, mdb_env_open(copy, path, flags, db->file.st_mode & 0777)))
        check(db, mdb_cursor_open(db->txn, db->dbi, &db->cursor));
    while (!db->error && check(db, mdb_cursor_get(db->cursor, &key, &value, MDB_NEXT))) {
        if (txn || (check(db, mdb_txn_begin(copy, NULL, 0, &txn)) &&
                    check(db, mdb_dbi_open(txn, NULL, 0, &dbi))))
            check(db, mdb_put(txn, dbi, &key, &value, MDB_APPEND));
        if (!db->error && (batch += key.mv_size + value.mv_size) > BATCH_BYTES) {
            check(db, mdb_txn_commit(txn));
            txn = NULL;
            progress_show(&progress, (copied += batch) >> 10, total >> 10);
            batch = 0;
        }
    }
    if (txn && db->error)
        mdb_txn_abort(txn);
    else if (txn)
        check(db, mdb_txn_commit(txn));
    if (!db->error && check(db, mdb_env_sync(copy, 1)) &&
        rename(path, folder_file(db->folder, db->name)) != 0)
        check(db, errno);
    mdb_env_close(copy);
    progress_end(&progress);
    return true;
}

bool db_compact(const struct folder *folder, struct bypass *bypass) {
    const char *path = arena_concat(folder->arena, db_file_path(folder), ".new");
    int only_one = folder_lock(folder, "compact.lock", true, 0);
    int lock = only_one < 0 ? -1 : folder_lock(folder, DB_LOCK, false, WRITE_WAIT_MS);
    bool done = lock >= 0 || refuse(bypass, REASON_STORE_LOCKED, folder_file(folder, DB_LOCK));
    if (done) {
        unlink(path);
        done = db_read(folder, copy_items, (void *)path, bypass);
        unlink(path);
    }
    close_fd(&lock);
    close_fd(&only_one);
    return done;
}
