#include "wrapper/observe/compiler/folder_watch.h"

#include "cache/trace/stamp.h"
#include "cache/util/paths.h"

#include <limits.h>
#include <strings.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

struct pass {
    struct folder_watch *watch;
    struct table *seen;
    int64_t started_ns;    /* 0 before the run. */
    struct table *folders; /* Of struct folder_state, by path. */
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
    /* A rename changes the ctime of both. */
    return is_settled(entry, pass->started_ns) || is_settled(&folder, pass->started_ns);
}

/* NULL if it is no link. */
static const char *target_of(struct arena *arena, const char *path) {
    char text[PATH_MAX];
    ssize_t size = readlink(path, text, sizeof text);
    return size > 0
               ? path_join(arena, path_parent(arena, path), arena_copy(arena, text, (size_t)size))
               : NULL;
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
    const char *target = target_of(arena, path);
    return target && (links == MOST_LINKS || path_holds(pass, target, links + 1));
}

/* What can be said of the absent paths in one folder. */
struct folder_state {
    bool exists;
    bool holds;                  /* For each of them, unless its name is among these. */
    const struct strvec *before; /* NULL if it was not listed. */
};

static bool absence_holds(const struct pass *pass, const char *path, int links);

static const struct folder_state *state_of(const struct pass *pass, const char *path, int links) {
    struct arena *arena = pass->watch->arena;
    struct folder_state *state = table_get(pass->folders, bytes_of(path));
    struct stat status;
    if (state)
        return state;
    state = ARENA_NEW(arena, struct folder_state, 1);
    table_add(arena, pass->folders, bytes_of(path), state);
    if (!(state->exists = stat(path, &status) == 0)) {
        state->holds = absence_holds(pass, path, links);
        return state;
    }
    uint64_t node = node_of(&status);
    state->before = table_get(&pass->watch->listings, VARIABLE_BYTES(node));
    state->holds =
        (state->before || is_settled(&status, pass->started_ns)) && path_holds(pass, path, links);
    return state;
}

static bool absence_holds(const struct pass *pass, const char *path, int links) {
    struct arena *arena = pass->watch->arena;
    const char *parent = path_parent(arena, path), *name = path_name(path);
    const struct folder_state *folder = state_of(pass, parent, links);
    struct stat entry;
    if (!folder->holds || !folder->exists)
        return folder->holds;
    bool may_be_link = !folder->before;
    for (size_t i = 0; folder->before && i < folder->before->count; i++) {
        /* The file system may ignore case. */
        const char *listed = folder->before->items[i];
        if ((*listed | 0x20) != (*name | 0x20) || strcasecmp(listed, name) != 0)
            continue;
        if (lstat(path_join(arena, parent, listed), &entry) != 0 ||
            (S_ISLNK(entry.st_mode) && !is_settled(&entry, pass->started_ns)))
            return false;
        may_be_link = true;
    }
    const char *target = may_be_link ? target_of(arena, path) : NULL;
    return !target || links == MOST_LINKS || absence_holds(pass, target, links + 1);
}

void folder_watch_note(struct folder_watch *watch, const char *path) {
    path_holds(&(struct pass){watch, .seen = &watch->noted}, path, 0);
}

void folder_watch_list(struct folder_watch *watch, const char *path) {
    struct stat status;
    uint64_t node = stat(path, &status) == 0 ? node_of(&status) : 0;
    struct strvec *names = ARENA_NEW(watch->arena, struct strvec, 1);
    folder_watch_note(watch, path);
    if (node && !table_get(&watch->listings, VARIABLE_BYTES(node)) &&
        read_folder(watch->arena, path, "*", names))
        table_put(watch->arena, &watch->listings, VARIABLE_BYTES(node), names);
}

void folder_watch_add(struct folder_watch *watch, const char *path, bool exists) {
    if (table_get(&watch->is_late, bytes_of(path)))
        return;
    path = arena_string(watch->arena, path);
    table_add(watch->arena, &watch->is_late, bytes_of(path), watch);
    strvec_push(watch->arena, exists ? &watch->present : &watch->absent, path);
}

const char *folder_watch_first_changed(struct folder_watch *watch, int64_t started_ns) {
    struct table seen = {0}, folders = {0};
    const struct pass pass = {watch, &seen, started_ns, &folders};
    for (size_t i = 0; i < watch->present.count; i++)
        if (!path_holds(&pass, watch->present.items[i], 0))
            return watch->present.items[i];
    for (size_t i = 0; i < watch->absent.count; i++)
        if (!absence_holds(&pass, watch->absent.items[i], 0))
            return watch->absent.items[i];
    return NULL;
}
