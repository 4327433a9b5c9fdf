/* The C library's functions that are one system call on a path. Each is answered from a look at the
 * path, if that can be logged. Otherwise it makes the call as the C library would, and is stopped.
 */
#include "wrapper/observe/preload/library.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

atomic_bool seeks_headers;

static long fail(int error) {
    errno = error;
    return -1;
}

static long result_of(long result) {
    return result < 0 ? fail((int)-result) : result;
}

/* One look says nothing of where a link leads. */
static bool needs_monitor(enum logged_call call, const struct stat *entry) {
    return call == LOGGED_OPEN ||
           (S_ISLNK(entry->st_mode) && call != LOGGED_LSTAT && call != LOGGED_READLINK);
}

static enum presence look_and_log(enum logged_call call, int flags, const char *path,
                                  struct stat *entry) {
    if (!log_begin(path))
        return IS_UNKNOWN;
    enum presence presence = look_up(path, entry);
    if (presence == IS_UNKNOWN || (presence == IS_PRESENT && needs_monitor(call, entry)) ||
        !log_call(call, (unsigned)flags, path, presence, entry))
        presence = IS_UNKNOWN;
    log_end();
    return presence == IS_UNLISTED ? IS_ABSENT : presence;
}

/* The mode is a variable argument, which both architectures pass like any other. */
static int preload_open(const char *path, int flags, unsigned mode) {
    struct stat entry;
    if (flags == (O_RDONLY | O_NOCTTY))
        atomic_store_explicit(&seeks_headers, true, memory_order_relaxed);
    if (!(flags & (O_ACCMODE | O_CREAT | O_TRUNC)) &&
        look_and_log(LOGGED_OPEN, flags, path, &entry) == IS_ABSENT)
        return (int)fail(ENOENT);
    return (int)syscall(SYS_openat, (long)AT_FDCWD, path, (long)flags, (long)mode);
}
EXPORT(preload_open, open);
EXPORT(preload_open, open64);

static int stat_as(enum logged_call call, const char *path, struct stat *status) {
    struct stat entry;
    enum presence presence = look_and_log(call, 0, path, &entry);
    if (presence == IS_UNKNOWN)
        return (int)syscall(SYS_newfstatat, (long)AT_FDCWD, path, status,
                            call == LOGGED_LSTAT ? (long)AT_SYMLINK_NOFOLLOW : 0L);
    if (presence == IS_ABSENT)
        return (int)fail(ENOENT);
    copy_bytes(status, &entry, sizeof entry);
    return 0;
}

static int preload_stat(const char *path, struct stat *status) {
    return stat_as(LOGGED_STAT, path, status);
}
EXPORT(preload_stat, stat);
EXPORT(preload_stat, stat64);

static int preload_lstat(const char *path, struct stat *status) {
    return stat_as(LOGGED_LSTAT, path, status);
}
EXPORT(preload_lstat, lstat);
EXPORT(preload_lstat, lstat64);

/* A program that was built for a glibc before 2.33 calls these. Every version is the same here. */
static int preload_xstat(int version, const char *path, struct stat *status) {
    (void)version;
    return stat_as(LOGGED_STAT, path, status);
}
EXPORT(preload_xstat, __xstat);
EXPORT(preload_xstat, __xstat64);

static int preload_lxstat(int version, const char *path, struct stat *status) {
    (void)version;
    return stat_as(LOGGED_LSTAT, path, status);
}
EXPORT(preload_lxstat, __lxstat);
EXPORT(preload_lxstat, __lxstat64);

static int preload_access(const char *path, int mode) {
    struct stat entry;
    enum presence presence =
        mode & ~(R_OK | W_OK | X_OK) ? IS_UNKNOWN : look_and_log(LOGGED_ACCESS, mode, path, &entry);
    if (presence == IS_UNKNOWN)
        return (int)syscall(SYS_faccessat, (long)AT_FDCWD, path, (long)mode);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const void *second = (const void *)(long)mode;
    return (int)result_of(presence == IS_ABSENT ? -ENOENT
                                                : through_gate(SYS_faccessat, path, second, 0));
}
EXPORT(preload_access, access);

/* clang asks for the name of each header that it has opened. The monitor would ignore that. */
static bool names_descriptor(const char *path) {
    const char *rest = text_after(path, "/proc/self/fd/");
    while (rest && *rest >= '0' && *rest <= '9')
        rest++;
    return rest && !*rest;
}

static long preload_readlink(const char *path, char *text, size_t size) {
    struct stat entry;
    enum presence presence = shared && path && names_descriptor(path)
                                 ? IS_PRESENT
                                 : look_and_log(LOGGED_READLINK, 0, path, &entry);
    if (presence == IS_UNKNOWN)
        return syscall(SYS_readlinkat, (long)AT_FDCWD, path, text, size);
    return result_of(presence == IS_ABSENT ? -ENOENT
                                           : through_gate(SYS_readlinkat, path, text, (long)size));
}
EXPORT(preload_readlink, readlink);
