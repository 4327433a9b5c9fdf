#include "wrapper/mend/relocate.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/program.h"
#include "wrapper/step/folders.h"

static void add_map(struct arena *arena, struct strvec *arguments, const char *directory) {
    if (strcmp(directory, "/") != 0 && !strchr(directory, '='))
        strvec_push(
            arena, arguments,
            arena_concat(arena, arena_concat(arena, "-ffile-prefix-map=", directory), "=."));
}

void relocate(struct step *step) {
    struct arena *arena = step->arena;
    const struct argument *source = step->command.source;
    if (!source || !source->language || source->language == LANGUAGE_ASSEMBLY ||
        step->side > SIDE_HOST)
        return;
    if (!step_compiler_has(step, PROGRAM_C_DRIVER) &&
        !matches_any(path_name(step->compiler.path), "*gcc* *g++* *clang* cc c++"))
        return;
    const char *cwd = step_logical_cwd(step);
    /* Such a compile shows no path to map, and a map would put its sandbox's number in the key. */
    if (!strcmp(cwd, BAZEL_PWD) && *source->value != '/' && strstr(step->cwd, "/execroot/"))
        return;
    cwd = folders_cwd(step);
    const char *root =
        folders_tree_of(arena, path_parent(arena, path_tidy(arena, cwd, source->value)), cwd);

    /* They go first, so that the user's own maps take precedence. */
    struct strvec arguments = {0};
    if (!path_below(cwd, root) && step_has(step, TRAIT_DEBUG))
        add_map(arena, &arguments, cwd);
    add_map(arena, &arguments, root);
    strvec_extend(arena, &arguments, step->command.typed);
    step->command = step_parse(step, arguments);
}
