#include "wrapper/run/detour.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"

#include <limits.h>
#include <stdlib.h>

enum verdict { IS_SYSTEMS = 1, IS_OURS, IS_ABSENT };

static enum verdict judge(struct detour *detour, struct bytes start) {
    enum verdict *known = table_get(&detour->verdicts, start);
    if (known)
        return *known;
    struct stat inside, outside;
    const char *path = arena_copy(detour->arena, start.data, start.size);
    if (stat(arena_concat(detour->arena, detour->top, path), &inside) != 0)
        return IS_ABSENT;
    known = ARENA_NEW(detour->arena, enum verdict, 1);
    *known = stat(path, &outside) == 0 && same_file(&inside, &outside) ? IS_SYSTEMS : IS_OURS;
    table_put(detour->arena, &detour->verdicts, start, known);
    return *known;
}

/* A compiler may notice that /usr is the same folder as /usr/bin/.. is. */
static bool holds_borrowed(const struct detour *detour, const char *path) {
    for (size_t i = 0; i < detour->borrowed.count; i++)
        if (path_below(detour->borrowed.items[i], path))
            return true;
    return !path[1];
}

const char *detour_real(struct detour *detour, const char *path) {
    if (!detour->top || *path != '/' || holds_borrowed(detour, path))
        return path;
    enum verdict verdict = IS_OURS;
    for (size_t end = 1; verdict == IS_OURS && path[end - 1]; end++)
        if (!path[end] || path[end] == '/')
            verdict = judge(detour, (struct bytes){path, end});
    return verdict == IS_SYSTEMS ? path : arena_concat(detour->arena, detour->top, path);
}

const char *detour_shown(const struct detour *detour, const char *real) {
    const char *rest = detour->top ? path_below(real, detour->top) : NULL;
    return !rest ? real : *rest ? rest : "/";
}

bool detour_strays(const struct detour *detour, const char *real) {
    char folder[PATH_MAX];
    return detour->top && realpath(path_parent(detour->arena, real), folder) &&
           !path_below(folder, detour->top);
}
