#include "wrapper/step/linked_roots.h"

#include "cache/util/paths.h"
#include "cache/util/table.h"
#include "wrapper/step/resolved.h"
#include "wrapper/step/roots.h"

#include <limits.h>
#include <stdlib.h>

bool root_has_shorter_path(const char *root) {
    char real[PATH_MAX];
    return realpath(root, real) && strlen(real) < strlen(root);
}

struct strvec roots_with_real_paths(const struct step *step) {
    struct strvec paths = {0};
    strvec_extend(step->arena, &paths, step->roots);
    for (size_t i = 0; i < step->roots.count; i++) {
        const char *real = file_real_path(step->arena, step->roots.items[i]);
        if (strcmp(real, step->roots.items[i]) != 0)
            strvec_push(step->arena, &paths, real);
    }
    return paths;
}

static bool is_only_resolved(const struct fact *fact) {
    return fact->asks && !(fact->asks & ~(unsigned)ASKS_OF_ENTRY);
}

static bool is_above_any(struct strvec folders, const char *path) {
    for (size_t i = 0; i < folders.count; i++)
        if (path_below(folders.items[i], path))
            return true;
    return false;
}

/* Whether the step read a file outside the roots by a path through this folder. */
static bool leads_elsewhere_too(const struct step *step, const struct recording *recording,
                                const char *folder) {
    FOR_FACTS (fact, recording)
        if (fact_has_content(fact) && path_below(fact->path, folder) &&
            roots_index(step->roots, fact->path) < 0)
            return true;
    return false;
}

/* Without the link, gcc would have tidied a path with such names in it. */
static bool shows_link(const struct step *step, struct strvec real, const struct fact *fact) {
    if (!(fact->asks & ASK_READ))
        return false;
    return roots_index(step->roots, fact->path) < 0
               ? roots_index(real, fact->path) >= 0
               : strstr(fact->path, "//") || strstr(fact->path, "/./") ||
                     strstr(fact->path, "/../");
}

void linked_roots_hide(const struct step *step, struct recording *recording) {
    struct arena *arena = step->arena;
    struct strvec spelled = {0}, real = {0};
    struct table links = {0};
    for (size_t i = 0; i < step->roots.count; i++) {
        const char *root = step->roots.items[i], *path = file_real_path(arena, root);
        if (!strcmp(path, root))
            continue;
        if (strlen(path) < strlen(root) || roots_index(step->roots, path) >= 0 ||
            is_above_any(step->roots, path))
            return;
        strvec_push(arena, &spelled, root);
        strvec_push(arena, &real, path);
        add_links_on_way(arena, &links, root);
    }
    if (!real.count)
        return;
    FOR_FACTS (fact, recording)
        if (shows_link(step, real, fact) || (table_get(&links, bytes_of(fact->path)) &&
                                             leads_elsewhere_too(step, recording, fact->path)))
            return;
    FOR_FACTS (fact, recording) {
        if (!is_only_resolved(fact))
            continue;
        if (!table_get(&links, bytes_of(fact->path)) && !is_above_any(real, fact->path))
            fact->path = path_move(arena, fact->path, real, spelled);
        else if (!leads_elsewhere_too(step, recording, fact->path))
            fact->asks = 0;
    }
    drop_unasked(recording);
}
