#include "cache/store/db.h"

#include "cache/store/corruption.h"
#include "cache/store/transaction.h"
#include "cache/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FORMAT_VERSION = 1,
    CHECKSUM_SIZE = 8,
    READ_WAIT_MS = 20,
    STALLED_WAIT_MS = 20,
    STALL_MEMORY_SECONDS = 60,
    MAP_ATTEMPTS = 4,
    MOST_UNWRITTEN_PAGES = 8192,
    NEWER_FORMAT = -1, /* Beside errno values and LMDB's codes. */
};
static const struct bytes version_key = {"V", 1};

static const int fault_signals[] = {SIGBUS, SIGSEGV, SIGFPE, SIGABRT};
static sigjmp_buf *volatile escape;

static void on_fault(int signal_number) {
    (void)signal_number;
    siglongjmp(*escape, 1); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

static void on_assertion(MDB_env *env, const char *message) {
    (void)env;
    (void)message;
    siglongjmp(*escape, 1);
}

void db_mark_damaged(struct db *db) {
    check(db, MDB_CORRUPTED);
}

static MDB_val value_of(struct bytes bytes) {
    return (MDB_val){bytes.size, (void *)bytes.data};
}

static uint64_t checksum(struct bytes key, struct bytes value) {
    return hash_of(value.data, value.size, hash_of(key.data, key.size, 0));
}

static struct bytes hold(struct db *db, MDB_val value) {
    if (db->locked)
        return (struct bytes){value.mv_data, value.mv_size};
    return (struct bytes){arena_copy(db->folder->arena, value.mv_data, value.mv_size),
                          value.mv_size};
}

static enum db_found unwrap(struct db *db, struct bytes key, MDB_val stored, struct bytes *value) {
    *value = (struct bytes){"", 0};
    if (stored.mv_size < CHECKSUM_SIZE ||
        (!db->writing && stored.mv_size > (uint64_t)db->file.st_size))
        return DB_DAMAGED;
    struct bytes whole = hold(db, stored);
    whole.size -= CHECKSUM_SIZE;
    if (word_load(whole.data + whole.size) != checksum(key, whole))
        return DB_DAMAGED;
    *value = whole;
    return DB_SOUND;
}

enum db_found db_get(struct db *db, struct bytes key, struct bytes *value) {
    MDB_val name = value_of(key), stored;
    if (db->error || !check(db, mdb_get(db->txn, db->dbi, &name, &stored)))
        return DB_ABSENT;
    return unwrap(db, key, stored, value);
}

static int compare(MDB_val a, struct bytes b) {
    int order = memcmp(a.mv_data, b.data, a.mv_size < b.size ? a.mv_size : b.size);
    return order ? order : (a.mv_size > b.size) - (a.mv_size < b.size);
}

enum db_found db_next(struct db *db, struct bytes prefix, struct bytes after,
                      struct db_item *item) {
    MDB_val key = value_of(after.size ? after : prefix), stored;
    if (db->error || (!db->cursor && !check(db, mdb_cursor_open(db->txn, db->dbi, &db->cursor))))
        return DB_ABSENT;
    int code = mdb_cursor_get(db->cursor, &key, &stored, key.mv_size ? MDB_SET_RANGE : MDB_FIRST);
    if (!code && after.size && !compare(key, after))
        code = mdb_cursor_get(db->cursor, &key, &stored, MDB_NEXT);
    /* Keys out of order could send a scan round for ever. */
    if (!code && (key.mv_size > (size_t)mdb_env_get_maxkeysize(db->env) ||
                  (after.size && compare(key, after) <= 0)))
        code = MDB_CORRUPTED;
    if (!check(db, code) || key.mv_size < prefix.size ||
        memcmp(key.mv_data, prefix.data, prefix.size) != 0)
        return DB_ABSENT;
    item->key = hold(db, key);
    return unwrap(db, item->key, stored, &item->value);
}

void db_put(struct db *db, struct bytes key, struct bytes value) {
    MDB_val name = value_of(key), room = {value.size + CHECKSUM_SIZE, NULL};
    if (db->error || !check(db, mdb_put(db->txn, db->dbi, &name, &room, MDB_RESERVE)))
        return;
    memcpy(room.mv_data, value.data, value.size);
    word_store((char *)room.mv_data + value.size, checksum(key, value));
}

void db_delete(struct db *db, struct bytes key) {
    MDB_val name = value_of(key);
    if (!db->error)
        check(db, mdb_del(db->txn, db->dbi, &name, NULL));
}

uint64_t db_used(struct db *db) {
    MDB_stat pages;
    if (db->error || !check(db, mdb_stat(db->txn, db->dbi, &pages)))
        return 0;
    return (uint64_t)pages.ms_psize *
           (pages.ms_branch_pages + pages.ms_leaf_pages + pages.ms_overflow_pages);
}

static void check_version(struct db *db) {
    static const char version = FORMAT_VERSION;
    struct bytes stored;
    enum db_found found = db_get(db, version_key, &stored);
    if (found == DB_SOUND && (stored.size != 1 || stored.data[0] != version))
        check(db, NEWER_FORMAT);
    else if (found == DB_DAMAGED || (found == DB_ABSENT && db_used(db)))
        check(db, MDB_CORRUPTED);
    else if (found == DB_ABSENT && db->writing)
        db_put(db, version_key, (struct bytes){&version, 1});
}

static bool meets_ceiling(const struct db *db) {
    return db->writing && (uint64_t)db->file.st_size + db->growth >= db->ceiling;
}

static uint64_t map_size(const struct db *db) {
    enum { MAP_UNIT = 64 << 10 };
    uint64_t size = (uint64_t)db->file.st_size;
    if (meets_ceiling(db))
        return size > db->ceiling ? size : (db->ceiling + MAP_UNIT - 1) / MAP_UNIT * MAP_UNIT;
    return (size + db->growth) / MAP_UNIT * MAP_UNIT + MAP_UNIT;
}

static bool begin(struct db *db) {
    unsigned access = db->writing ? 0 : MDB_RDONLY;
    MDB_envinfo info;
    MDB_stat pages;
    if (!check(db, mdb_env_create(&db->env)) ||
        !check(db, mdb_env_set_assert(db->env, on_assertion)) ||
        !check(db, mdb_env_set_mapsize(db->env, map_size(db))))
        return false;
    unsigned flags = MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOTLS | MDB_NOSYNC | access;
    int code = mdb_env_open(db->env, folder_file(db->folder, db->name), flags, 0666);
    /* A header that is cut short gives ENOENT or EINVAL. */
    bool bad_header = db->file.st_size && (code == ENOENT || code == EINVAL);
    if (!check(db, bad_header ? MDB_INVALID : code) || !check(db, mdb_env_info(db->env, &info)) ||
        !check(db, mdb_env_stat(db->env, &pages)))
        return false;
    /* The last pages may be free and unwritten, so only the pages in use must fit the file. */
    uint64_t in_use = pages.ms_branch_pages + pages.ms_leaf_pages + pages.ms_overflow_pages;
    uint64_t written = (uint64_t)db->file.st_size / pages.ms_psize;
    if (in_use > written || in_use > info.me_last_pgno ||
        info.me_last_pgno > written + MOST_UNWRITTEN_PAGES)
        return check(db, MDB_CORRUPTED);
    if (check(db, mdb_txn_begin(db->env, NULL, access, &db->txn)) &&
        check(db, mdb_dbi_open(db->txn, NULL, 0, &db->dbi)))
        check_version(db);
    return !db->error;
}

static bool transact(struct db *db, db_body *body, void *context) {
    bool wanted = begin(db) && body(db, context);
    if (db->cursor)
        mdb_cursor_close(db->cursor);
    if (db->writing && wanted && !db->error)
        check(db, mdb_txn_commit(db->txn));
    else if (db->txn)
        mdb_txn_abort(db->txn);
    mdb_env_close(db->env);
    db->env = NULL;
    if (db->error &&
        corruption_is_found(folder_file(db->folder, db->name), db->error, map_size(db)))
        db->error = MDB_CORRUPTED;
    return wanted && !db->error;
}

/* After a fault LMDB's state is beyond trust, even for closing it: it is leaked. */
static void abandon(struct db *db) {
    static MDB_env *volatile leaked[8];
    static size_t leak_count;
    int fd;
    leaked[leak_count++ % COUNT(leaked)] = db->env;
    if (db->env && mdb_env_get_fd(db->env, &fd) == 0)
        close_fd(&fd);
    db->error = MDB_CORRUPTED;
}

static bool transact_guarded(struct db *db, db_body *body, void *context) {
    struct sigaction guard = {.sa_handler = on_fault, .sa_flags = SA_NODEFER};
    struct sigaction before[COUNT(fault_signals)];
    sigjmp_buf here;
    volatile bool done = false;
    escape = &here;
    for (size_t i = 0; i < COUNT(fault_signals); i++)
        sigaction(fault_signals[i], &guard, &before[i]);
    if (sigsetjmp(here, 0))
        abandon(db);
    else
        done = transact(db, body, context);
    for (size_t i = 0; i < COUNT(fault_signals); i++)
        sigaction(fault_signals[i], &before[i], NULL);
    escape = NULL;
    return done;
}

static bool is_damage(int error) {
    return error >= MDB_KEYEXIST && error <= MDB_LAST_ERRCODE && error != MDB_MAP_FULL &&
           error != MDB_TXN_FULL && error != MDB_VERSION_MISMATCH;
}

/* Removes the file, unless someone has already replaced it. Open readers keep their copy. Fails
 * with errno set. */
static bool discard(const struct db *db) {
    struct stat now;
    const char *path = folder_file(db->folder, db->name);
    if (db->locked && !db->folder->read_only && stat(path, &now) == 0 && same_file(&now, &db->file))
        return unlink(path) == 0 || errno == ENOENT;
    return true;
}

static const char *failure_at(const struct folder *folder, const char *name, const char *cause) {
    return folder->path ? arena_format(folder->arena, "%s: %s", folder_file(folder, name), cause)
                        : cause;
}

static bool conclude(const struct db *db, bool done, struct bypass *bypass) {
    int error = db->error;
    if (!error)
        return done;
    if (is_damage(error) && discard(db))
        return refuse(bypass, REASON_STORE_DAMAGED, NULL);
    if (is_damage(error)) {
        const char *cause =
            arena_concat(db->folder->arena, "damaged, and cannot be removed: ", strerror(errno));
        return refuse(bypass, REASON_NO_FOLDER, failure_at(db->folder, db->name, cause));
    }
    if (error == NEWER_FORMAT || error == MDB_VERSION_MISMATCH)
        return refuse(bypass, REASON_STORE_NEWER, db->folder->path);
    /* LMDB reports a short write as EIO. */
    if (error == ENOSPC || error == EDQUOT || error == EFBIG || (error == EIO && db->writing))
        return refuse(bypass, REASON_STORE_FULL, db->folder->path);
    bool denied = db->writing && (error == EACCES || error == EROFS || error == EPERM);
    return refuse(bypass, denied ? REASON_NO_FOLDER : REASON_STORE_FAILED,
                  failure_at(db->folder, db->name, mdb_strerror(error)));
}

static bool stat_file(struct db *db) {
    if (stat(folder_file(db->folder, db->name), &db->file) != 0)
        db->file = (struct stat){.st_mode = S_IFREG};
    return check(db, S_ISREG(db->file.st_mode) ? 0 : MDB_INVALID);
}

static bool read_named(struct db *db, db_body *body, void *context) {
    return stat_file(db) && (!db->file.st_size || transact_guarded(db, body, context));
}

bool db_read(const struct folder *folder, db_body *body, void *context, struct bypass *bypass) {
    int lock = folder_lock(folder, DB_LOCK, false, READ_WAIT_MS);
    /* Where the lock file is gone no one is writing: a writer makes it first. */
    bool locked = lock >= 0 || errno == ENOENT;
    struct db db = {folder, db_file_usual_name(folder->arena), .locked = locked};
    bool done = read_named(&db, body, context);
    const char *name = db.error || !db.file.st_size ? db_file_name(folder) : db.name;
    if (strcmp(name, db.name) != 0) {
        db = (struct db){folder, name, .locked = locked};
        done = read_named(&db, body, context);
    }
    if (!db.locked && is_damage(db.error))
        done = refuse(bypass, REASON_STORE_LOCKED, NULL);
    else
        done = conclude(&db, done, bypass);
    close_fd(&lock);
    return done;
}

/* A holder that is stopped costs the full wait once; after that, calls barely wait for it. */
static int lock_to_write(struct memo *memo, struct bypass *bypass) {
    static const struct bytes only = {"", 0};
    bool stalled = memo_recent_failures(memo, MEMO_LOCK_STALLED, only, STALL_MEMORY_SECONDS);
    int lock = folder_lock(memo->folder, DB_LOCK, true, stalled ? STALLED_WAIT_MS : WRITE_WAIT_MS);
    bool timed_out = lock < 0 && errno == EWOULDBLOCK;
    if (lock < 0)
        refuse(bypass, timed_out ? REASON_STORE_LOCKED : REASON_NO_FOLDER,
               timed_out ? folder_file(memo->folder, DB_LOCK)
                         : failure_at(memo->folder, DB_LOCK, strerror(errno)));
    if (timed_out || stalled)
        memo_set_failures(memo, MEMO_LOCK_STALLED, only, timed_out);
    return lock;
}

static bool transact_apart(struct db *db, db_body *body, void *context, struct db_result result) {
    struct outcome {
        bool done;
        int error;
        char result[];
    } * outcome;
    size_t size = sizeof *outcome + result.size;
    outcome = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
    if (outcome == MAP_FAILED)
        return check(db, errno);
    outcome->error = EINTR;
    pid_t child = fork();
    if (child == 0) {
        jmp_buf exhausted;
        /* What libc says of a wrecked heap is no part of the compiler's output. */
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        corruption_limit_resources((uint64_t)db->file.st_size, db->growth, on_fault);
        db->folder->arena->on_exhaustion = &exhausted;
        if (setjmp(exhausted))
            _exit(1);
        outcome->done = transact_guarded(db, body, context);
        if (outcome->done && result.size)
            memcpy(outcome->result, result.data, result.size);
        outcome->error = db->error;
        _exit(0);
    }
    if (child < 0)
        outcome->error = errno;
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        ;
    bool done = check(db, outcome->error) && outcome->done;
    if (done && result.size)
        memcpy(result.data, outcome->result, result.size);
    munmap(outcome, size);
    return done;
}

bool db_write_within(struct memo *memo, uint64_t growth, uint64_t ceiling, bool *hit_ceiling,
                     db_body *body, void *context, struct db_result result, struct bypass *bypass) {
    *hit_ceiling = false;
    int lock = lock_to_write(memo, bypass);
    if (lock < 0)
        return false;
    struct db db;
    bool done = false;
    growth += MAP_SLACK;
    for (int attempt = 1;; attempt++, growth *= 4) {
        db = (struct db){.folder = memo->folder,
                         .name = db_file_name(memo->folder),
                         .writing = true,
                         .locked = true,
                         .growth = growth,
                         .ceiling = ceiling};
        done = stat_file(&db) && transact_apart(&db, body, context, result);
        *hit_ceiling = db.error == MDB_MAP_FULL && meets_ceiling(&db);
        if (*hit_ceiling || attempt == MAP_ATTEMPTS ||
            (db.error != MDB_MAP_FULL && !is_damage(db.error)))
            break;
        if (is_damage(db.error))
            discard(&db);
    }
    done = !*hit_ceiling && conclude(&db, done, bypass);
    close_fd(&lock);
    return done;
}

bool db_write(struct memo *memo, uint64_t growth, db_body *body, void *context,
              struct db_result result, struct bypass *bypass) {
    return db_write_within(memo, growth, UINT64_MAX, &(bool){false}, body, context, result, bypass);
}
