#include "wrapper/observe/seccomp/zig.h"

#ifdef __linux__

#include "wrapper/args/words.h"
#include "wrapper/observe/seccomp/policy.h"

#include <fcntl.h>
#include <stdlib.h>

static const char finding_cache[] = "HOME XDG_CACHE_HOME ZIG_GLOBAL_CACHE_DIR ZIG_LOCAL_CACHE_DIR";

/* The last names need not exist. */
static const char *real_path(struct arena *arena, const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 || !*path_name(path) || matches_any(path, ". /"))
        return file_real_path(arena, path);
    return path_join(arena, real_path(arena, path_parent(arena, path)), path_name(path));
}

static void add_cache(struct zig *zig, const char *variable, const char *rest) {
    struct arena *arena = zig->mentions->arena;
    const char *folder = getenv(variable);
    if (folder && *folder)
        strvec_push(arena, &zig->caches, real_path(arena, arena_concat(arena, folder, rest)));
}

static bool is_zig(const char *path) {
    struct stat status;
    int fd = matches_any(path_name(path), "zig *-zig") ? open_regular(AT_FDCWD, path, &status) : -1;
    bool found = fd >= 0 && file_contains(fd, "ZIG_GLOBAL_CACHE_DIR");
    close_fd(&fd);
    return found;
}

bool zig_start(struct zig *zig, const char *path, struct strvec argv) {
    if (argv.count < 2 || !matches_any(argv.items[1], "cc c++ clang -cc1* ld.lld ld64.lld") ||
        !is_zig(path))
        return false;
    if (!zig->caches.count) {
        add_cache(zig, "HOME", "/.cache/zig");
        add_cache(zig, "XDG_CACHE_HOME", "/zig");
        add_cache(zig, "ZIG_GLOBAL_CACHE_DIR", "");
        add_cache(zig, "ZIG_LOCAL_CACHE_DIR", "");
    }
    mention_names(zig->mentions, "CC NIX_* HOMEBREW_PREFIX ZIG_BTRFS_* ZIG_DEBUG_* ZIG_IS_* "
                                 "ZIG_LIBC ZIG_LIB_DIR ZIG_PROGRESS ZIG_VERBOSE_*");
    /* The debug information of its own libraries may name the cache. */
    if (matches_any(argv.items[1], "cc c++") && !count_matching(argv, "-c -S -E"))
        mention_names(zig->mentions, finding_cache);
    return true;
}

/* What follows the cache's folder in a real path, or NULL. */
static const char *in_cache(const struct zig *zig, const char *path) {
    const char *local = strstr(path, "/.zig-cache");
    const char *rest = local ? local + strlen("/.zig-cache") : NULL;
    for (size_t i = 0; !rest && i < zig->caches.count; i++)
        rest = path_below(path, zig->caches.items[i]);
    /* The user may keep other things in such a folder. */
    return rest && (!*rest || matches_any(rest, "/b /b/* /h /h/* /o /o/* /z /z/* /tmp /tmp/*"))
               ? rest
               : NULL;
}

static bool leads_to_cache(const struct zig *zig, const char *path) {
    for (size_t i = 0; i < zig->caches.count; i++)
        if (path_below(zig->caches.items[i], path))
            return true;
    return false;
}

static const char *destination_of(struct arena *arena, const struct event *event) {
    const char *folder = process_descriptor(arena, event->pid, event->to.directory);
    return real_path(arena, path_join(arena, folder ? folder : ".", event->to.path));
}

/* The "/o/HASH" that `rest` starts with, or NULL. */
static const char *entry_of(struct arena *arena, const char *rest) {
    const char *name = rest ? after_prefix(rest, "/o/") : NULL;
    return name ? arena_copy(arena, rest, (size_t)(name - rest) + strcspn(name, "/")) : NULL;
}

bool zig_take_event(struct zig *zig, const struct event *event, const char *path) {
    struct arena *arena = zig->mentions->arena;
    const char *real = real_path(arena, path), *rest = in_cache(zig, real);
    if (!rest || event->action == ACTION_EXEC || event->action == ACTION_CHDIR)
        return event->action == ACTION_MKDIR && leads_to_cache(zig, real);
    if (event->action == ACTION_RENAME && !(rest = in_cache(zig, destination_of(arena, event))))
        return false;
    const char *entry = entry_of(arena, rest);
    bool opens = event->action == ACTION_OPEN;
    if (!entry || strvec_has(zig->made, entry))
        return true;
    if (event->action == ACTION_RENAME || (opens && (event->flags & O_CREAT)))
        strvec_push(arena, &zig->made, entry);
    if (!opens || (event->flags & (O_ACCMODE | O_CREAT | O_DIRECTORY | O_PATH)))
        return true;
    mention_names(zig->mentions, finding_cache);
    return false;
}

#endif
