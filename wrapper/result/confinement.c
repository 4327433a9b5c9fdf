#include "wrapper/result/confinement.h"

enum { DEPENDENCIES_LIMIT = 4 << 20 };

static bool is_same_folder(struct arena *arena, const char *a, const char *b) {
    return same_file_at(path_parent(arena, a), path_parent(arena, b));
}

/* Such as a.dwo or a.c.005t.original, beside a.o. */
static bool is_named_after(struct arena *arena, const char *path, const char *model) {
    const char *name = path_name(model);
    size_t stem = strlen(name) - strlen(path_extension(name));
    return stem && !strncmp(path_name(path), name, stem) && strchr(".-", path_name(path)[stem]) &&
           is_same_folder(arena, path, model);
}

static bool is_input(const struct command *command, const struct stat *file) {
    struct stat status;
    FOR_ARGUMENTS (argument, command) {
        enum role role = argument->option->role;
        bool may_be_a_value =
            argument > command->arguments && argument[-1].option == &option_unknown;
        if ((role == ROLE_HEADER || (role == ROLE_INPUT && !may_be_a_value)) &&
            stat(argument->value, &status) == 0 && same_file(&status, file))
            return true;
    }
    return false;
}

/* The word that ends with it, as -Wl,-Map=a.map does; or NULL. */
static const char *find_mention(const struct command *command, const char *path) {
    for (size_t i = 0; i < command->expansion.words.count; i++) {
        const char *word = command->expansion.words.items[i];
        size_t length = strlen(word), tail = strlen(path);
        if (has_suffix(word, path) && (length == tail || strchr("=,", word[length - tail - 1])))
            return word;
    }
    return NULL;
}

static bool is_own_output(const struct step *step, const char *path) {
    struct arena *arena = step->arena;
    const struct command *command = &step->command;
    const struct argument *dependencies = command_find(command, ROLE_DEPENDENCY_FILE, NULL);
    const char *output = step_output(step);
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (!*path_name(path) || (exists && !S_ISREG(status.st_mode)))
        return false;
    if ((output && !strcmp(path, output)) || (dependencies && !strcmp(path, dependencies->value)))
        return true;
    if (step->stage && !strvec_has(step->stage->inputs, path) &&
        !strcmp(path_parent(arena, path), step->stage->folder))
        return find_mention(command, path);
    if ((exists && is_input(command, &status)) || extension_is_handwritten(path))
        return false;
    if (!command_find(command, ROLE_OUTPUT, NULL) && command->source &&
        is_named_after(arena, path, path_name(command->source->value)))
        return true;
    output = output ? output : "";
    const char *mention = find_mention(command, path);
    return is_named_after(arena, path, output) ||
           (mention &&
            (is_same_folder(arena, path, output) || matches_any(mention, "-Wp,-MD,* -Wp,-MMD,*")));
}

static bool is_confined(const struct step *step, const struct effect *effect, bool has_failed) {
    unsigned forbidden = ~0777U | (effect->exact_mode ? (unsigned)current_umask() : 0);
    if (effect->kind == EFFECT_MKDIR || !effect->suits_plain || (effect->mode & forbidden))
        return false;
    if (effect->role == OUTPUT_LITERAL)
        return is_own_output(step, to_real(step->arena, step->fixed, effect->path));
    /* A dependency file is rewritten in memory. */
    return (effect->kind == EFFECT_WRITE || has_failed) &&
           (effect->role == OUTPUT_MAIN ||
            (effect->role == OUTPUT_DEPENDENCIES && effect->blob.size <= DEPENDENCIES_LIMIT));
}

bool effects_are_confined(const struct step *step, const struct trace *trace) {
    for (size_t i = 0; i < trace->effect_count; i++)
        if (!is_confined(step, &trace->effects[i], trace->exit_code))
            return false;
    return true;
}
