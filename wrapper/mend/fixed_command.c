#include "wrapper/mend/fixed_command.h"

#include "wrapper/step/fixed_words.h"

static bool has_own_map(const struct step *step, const struct fixed_folder *folder) {
    for (size_t i = 0; i < step->map_count; i++) {
        const char *rest = after_prefix(step->command.arguments[i].value, folder->real);
        if (rest && (*rest == '=' || after_prefix(rest, "/=")))
            return true;
    }
    return false;
}

/* `relocate` may leave a build folder to the checkout's map, which misses its fixed name. The real
 * path would then be in the debug information, and no link of that object would be shared. */
static bool needs_debug_map(const struct step *step, const struct fixed_folder *folder) {
    size_t maps;
    const struct argument *first = command_find(&step->command, ROLE_PREFIX_MAP, &maps);
    return !strcmp(folder->name, "build") && step_has(step, TRAIT_DEBUG) &&
           maps == step->map_count && (first->option->traits & TRAIT_MAPS_DEBUG);
}

/* clang warns of one that it has no use for. */
static bool takes_macro_maps(const struct step *step) {
    const char *source = step->command.source->value;
    return !matches_any(source, "*.pcm *.ll *.bc") &&
           !(matches_any(source, "*.i *.ii") && step_clang_has(step, PROGRAM_INTEGRATED));
}

/* `relocate` maps only the folders that the command names. But no fixed name may reach __FILE__,
 * whose length the program can know, and which LTO hides. */
static struct strvec maps_of_other_folders(const struct step *step) {
    struct strvec maps = {0};
    for (size_t i = 0; step->map_count && i < step->fixed->count; i++) {
        const struct fixed_folder *folder = &step->fixed->folders[i];
        if (has_own_map(step, folder))
            continue;
        if (needs_debug_map(step, folder))
            strvec_push(
                step->arena, &maps,
                arena_format(step->arena, "-ffile-prefix-map=%s=%s", folder->real,
                             step_clang_has(step, PROGRAM_HASHES_SOURCES) ? "." : "./build"));
        else if (takes_macro_maps(step))
            strvec_push(step->arena, &maps,
                        arena_format(step->arena, "-fmacro-prefix-map=%s/=/ccshim/%s/",
                                     folder->real, folder->name));
    }
    return maps;
}

/* A folder with a fixed name of its own no longer lies under the user's map of one around it. */
static void add_inner_maps(const struct step *step, const char *word, struct strvec *words) {
    const char *target = prefix_map_target(word);
    if (!target)
        return;
    const char *start = strchr(word, '=') + 1;
    const char *prefix = arena_copy(step->arena, start, (size_t)(target - start));
    for (size_t i = 0; i < step->fixed->count; i++) {
        const char *real = step->fixed->folders[i].real, *rest = after_prefix(real, prefix);
        if (rest && *rest)
            strvec_push(step->arena, words,
                        arena_format(step->arena, "%.*s%s%s%s", (int)(start - word), word, real,
                                     target, rest));
    }
}

/* Without `relocate`, a step may still have to read a file that has fixed names. They could not be
 * taken out of its debug information afterwards, if that is compressed. */
static void add_maps_to_real_names(const struct step *step, struct strvec *words) {
    if (step->map_count || step->settings->of[SETTING_RELOCATE].number ||
        !command_compiles(&step->command) || !step_compiler_has(step, PROGRAM_C_DRIVER))
        return;
    for (size_t i = 0; i < step->fixed->count; i++)
        strvec_push(step->arena, words,
                    arena_format(step->arena, "-fdebug-prefix-map=%s=%s",
                                 step->fixed->folders[i].real, step->fixed->folders[i].real));
}

void fixed_command_adapt(struct step *step, bool precompiles) {
    struct arena *arena = step->arena;
    const struct command *command = &step->command;
    bool expands = false;
    for (size_t i = 0; command->expansion.file_count && i < command->expansion.words.count; i++) {
        const char *word = command->expansion.words.items[i];
        expands |= !strvec_has(command->typed, word) && to_fixed(arena, step->fixed, word) != word;
    }
    struct strvec given = expands ? command->expansion.words : command->typed;
    struct strvec words = maps_of_other_folders(step);
    size_t added = words.count;
    add_maps_to_real_names(step, &words);
    for (size_t i = 0; i < given.count; i++) {
        strvec_push(arena, &words, given.items[i]);
        if (i >= step->map_count)
            add_inner_maps(step, given.items[i], &words);
    }
    step->map_count += added;
    step->needs_response_file |= expands;
    /* With its sources in it, the file can be read where the fixed names lead nowhere. And a build
     * that tracks its headers does not need clang to compare their times. */
    if (precompiles && (step_clang_has(step, PROGRAM_WRITES_ASTS) ||
                        strvec_has(command->expansion.words, "-emit-pch"))) {
        ADD_WORDS(arena, &words, "-Xclang", "-fmodules-embed-all-files");
        if (command_find(command, ROLE_DEPENDENCIES, NULL))
            ADD_WORDS(arena, &words, "-Xclang", "-fno-pch-timestamp");
    }
    step->command = step_parse(step, words);
}
