#include "wrapper/step/scripted.h"

#include "cache/util/paths.h"

#include <stdlib.h>
#include <unistd.h>

static bool is_unknown(const struct step *step, const char *path) {
    return path && access(path, X_OK) == 0 &&
           !program_is_known(program_traits(&step->store->memo, path));
}

static bool finds_unknown(const struct step *step, const char *name) {
    struct arena *arena = step->arena;
    const char *folders = getenv("COMPILER_PATH");
    FOR_ARGUMENTS (argument, &step->command)
        if (!strcmp(argument->option->name, "-B") &&
            (is_unknown(step, arena_concat(arena, argument->value, name)) ||
             is_unknown(step, path_join(arena, argument->value, name))))
            return true;
    return (folders && is_unknown(step, program_search(arena, name, folders, NULL, NULL))) ||
           is_unknown(step, program_on_path(arena, name));
}

static bool names_unknown(const struct step *step, const char *word) {
    const char *linker = after_prefix(word, "-fuse-ld=");
    linker = linker ? linker : after_prefix(word, "--ld-path=");
    if (linker)
        return strchr(linker, '/') ? is_unknown(step, linker)
                                   : finds_unknown(step, arena_concat(step->arena, "ld.", linker));
    return !strcmp(word, "-wrapper");
}

bool step_may_run_scripts(const struct step *step) {
    const struct strvec words = step->command.expansion.words;
    bool found = is_unknown(step, step->compiler.path);
    for (size_t i = 0; i < words.count; i++)
        found |= names_unknown(step, words.items[i]);
    return found || finds_unknown(step, "cc1") || finds_unknown(step, "cc1plus") ||
           finds_unknown(step, "as") ||
           (step->command.mode == MODE_LINK &&
            (finds_unknown(step, "collect2") || finds_unknown(step, "ld")));
}

bool step_runs_only_known_code(const struct step *step) {
    struct environment environment = environment_for_key(
        step->arena, step_variables(step), step->settings, &step->store->memo, step->compiler.path);
    return step->command.mode != MODE_LINK && !environment.preloads && !environment.opaque &&
           !step_has(step, TRAIT_SCRIPTED) && step_compiler_has(step, PROGRAM_C_DRIVER) &&
           !step_may_run_scripts(step);
}
