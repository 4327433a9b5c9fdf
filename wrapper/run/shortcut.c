#include "wrapper/run/shortcut.h"

#include "cache/util/paths.h"

bool shortcut_take(struct shortcut *shortcut, pid_t pid) {
    shortcut->owed |= pid == shortcut->compiler;
    return pid == shortcut->compiler;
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

bool shortcut_settle(struct shortcut *shortcut, struct recorder *recorder, struct arena *arena,
                     const char *cwd, pid_t pid, const char *path, bool opens, mode_t mode) {
    if (opens && !shortcut->compiler && shortcut->source && !strcmp(path, shortcut->source))
        shortcut->compiler = pid;
    if (!shortcut->owed || pid != shortcut->compiler)
        return true;
    /* It looks for a precompiled header first, beside the path that it has settled on. */
    if (!opens)
        return !mode;
    shortcut->owed = false;
    return !mode || is_shortest(recorder, arena, cwd, path);
}
