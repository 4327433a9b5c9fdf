#include "wrapper/observe/seccomp/realpath_skip.h"

#include "cache/util/paths.h"

bool realpath_skip_take(struct realpath_skip *skip, pid_t pid) {
    skip->is_pending |= pid == skip->compiler;
    return pid == skip->compiler;
}

/* Records the facts that the readlinks would have given. */
static bool is_shortest(struct recorder *recorder, struct arena *arena, const char *cwd,
                        const char *path) {
    char *real = path_tidy(arena, cwd, path);
    if (strstr(path, "..") || strlen(real) < strlen(path))
        return false;
    size_t known = *path == '/' ? 0 : strlen(cwd);
    for (char *end = real + strlen(real); end > real + known; end = strrchr(real, '/')) {
        *end = '\0';
        if (record_readlink(recorder, real))
            return false;
    }
    return true;
}

bool realpath_skip_settle(struct realpath_skip *skip, struct recorder *recorder,
                          struct arena *arena, const char *cwd, pid_t pid, const char *path,
                          bool opens, mode_t mode) {
    if (opens && !skip->compiler && skip->source && !strcmp(path, skip->source))
        skip->compiler = pid;
    if (!skip->is_pending || pid != skip->compiler)
        return true;
    /* It looks for a precompiled header first, beside the path that it has settled on. */
    if (!opens)
        return !mode;
    skip->is_pending = false;
    return !mode || is_shortest(recorder, arena, cwd, path);
}
