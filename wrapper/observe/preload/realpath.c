/* realpath, with which gcc resolves each path at which it seeks a system header. The C library's
 * makes a system call for each name in the path, which is two thirds of all that gcc makes. This
 * one logs the same questions, but asks about each folder only once. Anything but a plain answer is
 * left to the C library. */
#include "wrapper/observe/preload/library.h"

#include <errno.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The C library's own, under another of its names. */
char *libc_realpath(const char *path, char *resolved, size_t room) __asm__("__realpath_chk");

enum { MOST_LINKS = 20, FOLDERS_KEPT = 512 };

/* Hashes of paths that have been logged as folders, and so as no links. */
static uint64_t folders[FOLDERS_KEPT];

struct walk {
    char resolved[PATH_MAX]; /* With no final slash, so empty at the root. */
    size_t length;
    char names[PATH_MAX]; /* Its end holds those that are still to be resolved. */
    char *rest;
    int links;
};

static void drop_last_name(struct walk *walk) {
    while (walk->length && walk->resolved[--walk->length] != '/')
        ;
    walk->resolved[walk->length] = '\0';
}

static bool follow_link(struct walk *walk) {
    long room = walk->rest - walk->names;
    long size = through_gate(SYS_readlinkat, walk->resolved, walk->names, room);
    if (size <= 0 || 2 * size > room || ++walk->links > MOST_LINKS)
        return false;
    walk->rest -= size;
    copy_bytes(walk->rest, walk->names, (size_t)size);
    drop_last_name(walk);
    if (*walk->rest == '/')
        walk->length = 0;
    return true;
}

/* Whether no later name will show that this one is a folder. */
static bool must_be_folder(const char *rest) {
    if (!*rest)
        return false;
    while (rest[0] == '/' || (rest[0] == '.' && rest[1] == '/'))
        rest++;
    return !*rest ||
           (rest[0] == '.' && (!rest[1] || (rest[1] == '.' && (!rest[2] || rest[2] == '/'))));
}

static bool log_folder(struct walk *walk, const struct stat *entry) {
    copy_bytes(walk->resolved + walk->length, "/", 2);
    bool is_logged = log_call(LOGGED_ACCESS, F_OK, walk->resolved, IS_PRESENT, entry);
    walk->resolved[walk->length] = '\0';
    return is_logged;
}

/* For the last name in `resolved`. */
static enum presence resolve_name(struct walk *walk) {
    uint64_t hash = name_hash_folder(walk->resolved, walk->length) | 1;
    uint64_t *kept = &folders[(hash >> 32) % FOLDERS_KEPT];
    bool checks_folder = must_be_folder(walk->rest);
    struct stat entry;
    if (*kept == hash && !checks_folder)
        return IS_PRESENT;
    enum presence presence =
        is_kernel_path(walk->resolved) ? IS_UNKNOWN : look_up(walk->resolved, &entry);
    if (presence == IS_UNKNOWN || !log_call(LOGGED_READLINK, 0, walk->resolved, presence, &entry))
        return IS_UNKNOWN;
    if (presence != IS_PRESENT)
        return IS_ABSENT;
    if (S_ISLNK(entry.st_mode))
        return follow_link(walk) ? IS_PRESENT : IS_UNKNOWN;
    if (!S_ISDIR(entry.st_mode))
        return *walk->rest ? IS_UNKNOWN : IS_PRESENT;
    *kept = hash;
    return !checks_folder || log_folder(walk, &entry) ? IS_PRESENT : IS_UNKNOWN;
}

static bool start_walk(struct walk *walk, const char *path) {
    size_t size = text_length(path) + 1;
    long cwd_size = *path == '/' ? 0 : syscall(SYS_getcwd, walk->resolved, sizeof walk->resolved);
    if (size > sizeof walk->names || cwd_size < 0 || (cwd_size && *walk->resolved != '/'))
        return false;
    walk->length = cwd_size > 2 ? (size_t)cwd_size - 1 : 0;
    walk->links = 0;
    walk->rest = walk->names + sizeof walk->names - size;
    copy_bytes(walk->rest, path, size);
    return true;
}

static enum presence resolve(struct walk *walk) {
    enum presence presence = IS_PRESENT;
    while (presence == IS_PRESENT && *walk->rest) {
        const char *name = walk->rest += *walk->rest == '/';
        while (*walk->rest && *walk->rest != '/')
            walk->rest++;
        size_t size = (size_t)(walk->rest - name);
        if (size == 2 && name[0] == '.' && name[1] == '.') {
            drop_last_name(walk);
        } else if (size > 1 || (size && *name != '.')) {
            if (walk->length + size + sizeof "//" > sizeof walk->resolved)
                return IS_UNKNOWN;
            walk->resolved[walk->length++] = '/';
            copy_bytes(walk->resolved + walk->length, name, size);
            walk->resolved[walk->length += size] = '\0';
            presence = resolve_name(walk);
        }
    }
    if (!walk->length)
        walk->resolved[walk->length++] = '/';
    walk->resolved[walk->length] = '\0';
    return presence;
}

/* If nothing is there, the links on the way make no difference, and must not become facts. */
static bool is_absent_header(const char *path) {
    struct stat entry;
    enum presence presence = seeks_headers ? look_up(path, &entry) : IS_UNKNOWN;
    return (presence == IS_ABSENT || presence == IS_UNLISTED) &&
           log_call(LOGGED_STAT, 0, path, presence, &entry);
}

static char *preload_realpath(const char *path, char *resolved) {
    struct walk walk;
    enum presence presence = IS_UNKNOWN;
    walk.resolved[walk.length = 0] = '\0';
    if (log_begin(path)) {
        presence = is_absent_header(path)    ? IS_ABSENT
                   : start_walk(&walk, path) ? resolve(&walk)
                                             : IS_UNKNOWN;
        log_end();
    }
    if (presence == IS_UNKNOWN)
        return libc_realpath(path, resolved, PATH_MAX);
    if (!resolved && presence == IS_PRESENT)
        resolved = malloc(walk.length + 1);
    /* After a failure, the C library leaves the path there up to the name that is absent. */
    if (resolved)
        copy_bytes(resolved, walk.resolved, walk.length + 1);
    if (presence == IS_ABSENT)
        errno = ENOENT;
    return presence == IS_PRESENT ? resolved : NULL;
}
EXPORT(preload_realpath, realpath);
