#include "wrapper/observe/interface/redirect.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"

#include <limits.h>
#include <stdlib.h>

enum owner { IS_SYSTEMS = 1, IS_OURS, IS_ABSENT };

static enum owner owner_of(struct redirect *redirect, struct bytes start) {
    enum owner *known = table_get(&redirect->owners, start);
    if (known)
        return *known;
    struct stat inside, outside;
    const char *path = arena_copy(redirect->arena, start.data, start.size);
    if (stat(arena_concat(redirect->arena, redirect->top, path), &inside) != 0)
        return IS_ABSENT;
    known = ARENA_NEW(redirect->arena, enum owner, 1);
    *known = stat(path, &outside) == 0 && same_file(&inside, &outside) ? IS_SYSTEMS : IS_OURS;
    table_put(redirect->arena, &redirect->owners, start, known);
    return *known;
}

/* A compiler may notice that /usr is the same folder as /usr/bin/.. is. */
static bool holds_borrowed(const struct redirect *redirect, const char *path) {
    for (size_t i = 0; i < redirect->borrowed.count; i++)
        if (path_below(redirect->borrowed.items[i], path))
            return true;
    return !path[1];
}

const char *redirect_real(struct redirect *redirect, const char *path) {
    if (!redirect->top || *path != '/' || holds_borrowed(redirect, path))
        return path;
    enum owner owner = IS_OURS;
    for (size_t end = 1; owner == IS_OURS && path[end - 1]; end++)
        if (!path[end] || path[end] == '/')
            owner = owner_of(redirect, (struct bytes){path, end});
    return owner == IS_SYSTEMS ? path : arena_concat(redirect->arena, redirect->top, path);
}

const char *redirect_shown(const struct redirect *redirect, const char *real) {
    const char *rest = redirect->top ? path_below(real, redirect->top) : NULL;
    return !rest ? real : *rest ? rest : "/";
}

bool redirect_strays(const struct redirect *redirect, const char *real) {
    char folder[PATH_MAX];
    return redirect->top && realpath(path_parent(redirect->arena, real), folder) &&
           !path_below(folder, redirect->top);
}
