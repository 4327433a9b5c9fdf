#include "wrapper/mend/nvcc_naming.h"

#include "wrapper/compiler/nvcc_stages.h"
#include "wrapper/step/fixed_words.h"

/* A map of the user's would cease to apply to a folder that lies inside its prefix. */
static bool maps_above(struct arena *arena, struct strvec flags, const struct fixed_names *names) {
    for (size_t i = 0; i < flags.count; i++) {
        const char *target = prefix_map_target(flags.items[i]);
        const char *start = target ? strchr(flags.items[i], '=') + 1 : NULL;
        for (size_t j = 0; target && j < names->count; j++) {
            const char *rest = after_prefix(names->folders[j].real,
                                            arena_copy(arena, start, (size_t)(target - start)));
            if (rest && *rest)
                return true;
        }
    }
    return false;
}

/* nvcc gives each stage's command to a shell as one word, which may have 128 KiB. */
static bool would_be_too_long(const struct step *step, const struct fixed_names *names,
                              struct strvec words) {
    enum { LIMIT = 100 << 10 };
    size_t size = 0;
    for (size_t i = 0; i < words.count; i++)
        size += strlen(to_fixed(step->arena, names, words.items[i])) + sizeof "\"\"";
    return size > LIMIT;
}

/* CMake puts the include folders in a file of options, which nvcc would read with real paths. A
 * word that needs quotes may mean something else on the command line. */
static struct strvec words_to_run(const struct step *step, const struct fixed_names *names) {
    struct strvec typed = step->command.typed;
    struct strvec expanded = step_family(step)->expand(step->arena, typed);
    bool shows_folder = false;
    for (size_t i = 0; i < expanded.count; i++) {
        const char *word = expanded.items[i], *fixed = to_fixed(step->arena, names, word);
        if (strvec_has(typed, word))
            continue;
        if (strpbrk(fixed, " \t\"'\\$`"))
            return typed;
        shows_folder |= fixed != word;
    }
    return shows_folder ? expanded : typed;
}

static const char *alias_of(struct arena *arena, const struct fixed_names *names, size_t index) {
    const struct fixed_folder *folder = &names->folders[index];
    for (size_t i = index + 1; !strcmp(folder->name, "build") && i < names->count; i++)
        if (path_below(folder->real, names->folders[i].real))
            return "./build";
    return matches_any(folder->name, "checkout source")
               ? "."
               : arena_concat(arena, "/ccshim/", folder->name);
}

bool nvcc_take_fixed_names(struct step *step, const struct fixed_names *names) {
    struct arena *arena = step->arena;
    struct strvec all = nvcc_all_words(arena, step->command.typed), words = {0};
    struct strvec flags = nvcc_host_flags(arena, all);
    /* Tools for coverage must find the sources, and the code of LTO may hide a path. */
    if (!names->count || !nvcc_cuda_source(all) ||
        !step_family(step)->makes_object(&step->command) || !nvcc_shows_paths(all) ||
        words_need_real_names(flags, true) ||
        count_matching(flags, GCOV_FLAGS " -fcoverage-mapping -fprofile-arcs") ||
        maps_above(arena, flags, names) || would_be_too_long(step, names, all))
        return false;
    for (size_t i = names->count; i--;)
        strvec_push(arena, &words,
                    arena_format(arena, "-Xcompiler=-ffile-prefix-map=%s=%s",
                                 names->folders[i].real, alias_of(arena, names, i)));
    strvec_extend(arena, &words, words_to_run(step, names));
    step->command = step_parse(step, words);
    step->map_count = names->count;
    step->fixed = names;
    return true;
}
