#include "wrapper/observe/compiler/folder_watch.h"

#include "cache/trace/stamp.h"
#include "cache/util/paths.h"

#include <limits.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

struct pass {
    struct folder_watch *watch;
    struct table *seen;
    int64_t started_ns; /* 0 before the run. */
    bool is_for_absence;
};

static bool entry_holds(const struct pass *pass, const char *parent, const char *name,
                        const struct stat *entry) {
    struct arena *arena = pass->watch->arena;
    struct stat folder;
    if (stat(parent, &folder) != 0)
        return false;
    struct bytes key =
        bytes_of(arena_format(arena, "%llx %s", (unsigned long long)node_of(&folder), name));
    uint64_t now = S_ISLNK(entry->st_mode) ? stamp_of(entry) : node_of(entry);
    uint64_t *before = table_get(&pass->watch->entries, key);
    if (before)
        return *before == now;
    if (!pass->started_ns) {
        *(before = ARENA_NEW(arena, uint64_t, 1)) = now;
        table_add(arena, &pass->watch->entries, key, before);
        return true;
    }
    /* A rename changes the ctime of both, and leaves the mtime of what it moves. Headers are sought
     * in vain in many folders that a build writes to, so there the latest change decides. */
    return is_settled(entry, pass->started_ns) || is_settled(&folder, pass->started_ns) ||
           (pass->is_for_absence && S_ISDIR(entry->st_mode) &&
            entry->st_ctim.tv_sec == entry->st_mtim.tv_sec &&
            entry->st_ctim.tv_nsec == entry->st_mtim.tv_nsec);
}

static bool path_holds(const struct pass *pass, const char *path, int links) {
    struct arena *arena = pass->watch->arena;
    size_t length = strlen(path);
    while (length && path[length - 1] == '/')
        length--;
    if (!length || !strcmp(path, ".") || after_prefix(path, "/proc/") ||
        table_get(pass->seen, (struct bytes){path, length}))
        return true;
    path = arena_copy(arena, path, length);
    table_add(arena, pass->seen, bytes_of(path), pass->watch);
    const char *name = path_name(path);
    const char *parent = name > path ? arena_copy(arena, path, (size_t)(name - path)) : ".";
    struct stat entry;
    if (!path_holds(pass, parent, links))
        return false;
    if (matches_any(name, ". ..") || lstat(path, &entry) != 0 ||
        !(S_ISDIR(entry.st_mode) || S_ISLNK(entry.st_mode)))
        return true;
    if (!entry_holds(pass, parent, name, &entry))
        return false;
    if (!S_ISLNK(entry.st_mode))
        return true;
    char text[PATH_MAX];
    ssize_t size = readlink(path, text, sizeof text);
    if (size <= 0)
        return false;
    const char *target = arena_copy(arena, text, (size_t)size);
    return links == MOST_LINKS ||
           path_holds(pass,
                      *target == '/' || name == path ? target : arena_concat(arena, parent, target),
                      links + 1);
}

void folder_watch_note(struct folder_watch *watch, const char *path) {
    path_holds(&(struct pass){watch, .seen = &watch->noted}, path, 0);
}

void folder_watch_add(struct folder_watch *watch, const char *path, bool exists) {
    /* A folder keeps its last slash here, which tells it from the same one as a present path. */
    struct bytes key = {path, exists ? strlen(path) : (size_t)(path_name(path) - path)};
    if (!key.size || table_get(&watch->is_late, key))
        return;
    key.data = arena_copy(watch->arena, key.data, key.size);
    table_add(watch->arena, &watch->is_late, key, watch);
    strvec_push(watch->arena, exists ? &watch->present : &watch->absent, key.data);
}

const char *folder_watch_first_changed(struct folder_watch *watch, int64_t started_ns) {
    struct table seen = {0};
    for (int is_for_absence = 0; is_for_absence < 2; is_for_absence++) {
        struct strvec paths = is_for_absence ? watch->absent : watch->present;
        for (size_t i = 0; i < paths.count; i++)
            if (!path_holds(&(struct pass){watch, &seen, started_ns, is_for_absence},
                            paths.items[i], 0))
                return paths.items[i];
    }
    return NULL;
}
