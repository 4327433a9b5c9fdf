#include "wrapper/driver/resolved.h"

#include "cache/util/paths.h"
#include "wrapper/driver/roots.h"

struct survey {
    const struct step *step;
    const struct findings *findings;
    struct table inputs;  /* By node. */
    struct table headers; /* By node: those that were resolved. */
    bool any_inside, any_outside;
};

static struct bytes node_key(const uint64_t *node) {
    return (struct bytes){(const char *)node, sizeof *node};
}

static bool is_inside(const struct step *step, const char *path) {
    return *path != '/' || path_below(path, step->cwd) || roots_index(step->roots, path) >= 0;
}

static bool is_above(const struct step *step, const char *path) {
    for (size_t i = 0; i < step->roots.count; i++)
        if (path_below(step->roots.items[i], path))
            return true;
    return path_below(step->cwd, path);
}

static bool was_resolved(const struct fact *fact) {
    return (fact->asks & ASK_READLINK) && !(fact->asks & ASK_RUN) && !is_system_path(fact->path);
}

static void find_headers(struct survey *survey) {
    struct arena *arena = survey->step->arena;
    FOR_ARGUMENTS (argument, &survey->step->command) {
        struct stat status;
        if (argument->option->role == ROLE_INPUT && stat(argument->value, &status) == 0)
            table_put(arena, &survey->inputs, node_key(&(uint64_t){node_of(&status)}), arena);
    }
    FOR_FACTS (fact, survey->findings) {
        if (!was_resolved(fact) || fact->kind != FACT_FILE ||
            table_get(&survey->inputs, node_key(&fact->node)))
            continue;
        table_put(arena, &survey->headers, node_key(&fact->node), arena);
        *(is_inside(survey->step, fact->path) ? &survey->any_inside : &survey->any_outside) = true;
    }
}

static bool belongs_to_toolchain(const struct survey *survey, const char *path) {
    FOR_FACTS (fact, survey->findings) {
        const char *end =
            fact_has_content(fact) && (fact->asks & ASK_RUN) ? strstr(fact->path, "/bin/") : NULL;
        const char *prefix =
            end ? arena_copy(survey->step->arena, fact->path, (size_t)(end - fact->path)) : "";
        if (*prefix == '/' && path_below(path, prefix) && !is_above(survey->step, prefix))
            return true;
    }
    return false;
}

/* Whether the step would have spelled the path so without resolving anything. */
static bool is_accounted_for(const struct survey *survey, const char *path) {
    const struct step *step = survey->step;
    bool named = false;
    FOR_ARGUMENTS (argument, &step->command) {
        const struct option *option = argument->option;
        bool is_sysroot = option->group && !strcmp(option->group, "sysroot");
        if (*argument->value != '/' && (is_sysroot || (option->traits & TRAIT_SYSTEM)))
            return belongs_to_toolchain(survey, path);
        if (named || *argument->value != '/' || !(is_sysroot || option->role == ROLE_DIRECTORY))
            continue;
        const char *folder = argument->value;
        if (strstr(folder, "/.") || strstr(folder, "//") || has_suffix(folder, "/"))
            folder = path_tidy(step->arena, "/", folder);
        named = path_below(path, folder);
    }
    return named || belongs_to_toolchain(survey, path);
}

static bool depends_on_place(const struct survey *survey) {
    const struct step *step = survey->step;
    FOR_FACTS (fact, survey->findings) {
        if (survey->any_inside && was_resolved(fact) && fact->is_link &&
            (is_inside(step, fact->path) || is_above(step, fact->path)))
            return true;
        if (!fact_has_content(fact) || !table_get(&survey->headers, node_key(&fact->node)))
            continue;
        /* Without "..", a relative path is the shorter one anywhere. */
        if (*fact->path == '/' ? !is_accounted_for(survey, fact->path)
                               : strstr(fact->path, "..") != NULL)
            return true;
    }
    return false;
}

bool bind_resolved_paths(const struct step *step, struct findings *findings, bool succeeded,
                         bool is_gcc, struct terms *terms) {
    struct survey survey = {step, findings, {0}, {0}, false, false};
    if (is_gcc)
        find_headers(&survey);
    if (depends_on_place(&survey))
        return false;
    for (size_t i = 0; survey.any_inside && i < step->roots.count; i++)
        terms->root_flags[i] |= ROOT_CANONICAL;
    FOR_FACTS (fact, findings) {
        if (fact->asks != ASK_READLINK || is_system_path(fact->path))
            continue;
        const char *in_cwd = path_below(fact->path, step->cwd);
        bool matters = is_above(step, fact->path) ? fact->is_link && survey.any_outside
                       : is_inside(step, fact->path)
                           ? survey.any_inside || (fact->is_link && !succeeded)
                           : survey.any_outside || (!is_gcc && step->command.mode != MODE_LINK);
        if (!matters)
            fact->asks = 0;
        else if (in_cwd && *in_cwd && roots_index(step->roots, fact->path) < 0)
            fact->path = in_cwd + 1;
    }
    return true;
}
