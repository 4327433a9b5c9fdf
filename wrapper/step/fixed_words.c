#include "wrapper/step/fixed_words.h"

#include "wrapper/compiler/key_fields.h"
#include "wrapper/step/fixed_specs.h"

static const char run_time_flags[] =
    "-D -R -h -rpath --rpath -soname --soname -dynamic-linker --dynamic-linker -install_name "
    "--define-macro --audit --depaudit";

/* Whether one of the flags in the word, which commas separate, takes a path for use at run time.
 * `*is_open`: the last of them takes the next word. */
static bool has_run_time_flag(struct arena *arena, const char *word, bool *is_open) {
    struct strvec pieces = strvec_split(arena, word, ',');
    bool has = false;
    for (size_t i = 0; i < pieces.count; i++) {
        const char *piece = pieces.items[i];
        *is_open = matches_any(piece, run_time_flags);
        has |= matches_any(piece, "-D* -R/*") ||
               matches_any(arena_copy(arena, piece, strcspn(piece, "=")), run_time_flags);
    }
    return has;
}

bool is_for_run_time(struct arena *arena, const char *word, bool *is_open) {
    bool is_value = *is_open;
    return (!matches_any(word, "-Xlinker -Xclang -Xpreprocessor") &&
            has_run_time_flag(arena, word, is_open)) ||
           is_value;
}

const char *prefix_map_target(const char *word) {
    const char *first = strchr(word, '='), *last = strrchr(word, '=');
    return after_prefix(word, "-f") && first != last &&
                   strstr(word, "-map=") == first - strlen("-map")
               ? last
               : NULL;
}

/* What a prefix map maps to is text for the result, and no path to follow. */
static const char *fixed_word(const struct step *step, const char *word) {
    const char *target = prefix_map_target(word);
    if (!target)
        return step_fixed(step, word);
    return arena_concat(step->arena,
                        step_fixed(step, arena_copy(step->arena, word, (size_t)(target - word))),
                        target);
}

struct strvec fixed_words(const struct step *step, struct strvec words) {
    if (!step->fixed)
        return words;
    struct strvec fixed = {0};
    bool is_open = false;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        bool stays = is_for_run_time(step->arena, word, &is_open);
        strvec_push(step->arena, &fixed, stays ? word : fixed_word(step, word));
    }
    return fixed;
}

/* These match the text of a path, or make a profile that a later step matches against one. */
static const char matching_paths[] =
    "-fprofile-use* -fprofile-generate* -fprofile-instr-use* -fprofile-sample-use* -fprofile-dir* "
    "-fauto-profile* -fbranch-probabilities -fcs-profile* -fmemory-profile* -fcoverage-instr* "
    "-fprofile-instr-generate* -fprofile-list* -fprofile-filter-files* -fprofile-exclude-files* "
    "-fprofile-remapping* *-ignorelist=* *-blacklist=* *-allowlist=* *-whitelist=* "
    "-fsanitize-undefined-strip* -funique-internal-linkage-names -fpseudo-probe-for-profiling "
    "-funique-source-file-names -fxray-always-instrument* -fxray-never-instrument* "
    "-fxray-attr-list* -finstrument-functions-exclude-file-list* --warning-suppression-mappings* ";

bool words_need_real_names(struct strvec words, bool compiles) {
    bool has_notes = count_matching(words, GCOV_FLAGS);
    if (count_matching(words, matching_paths) ||
        (compiles && !has_notes && strvec_has(words, "-fprofile-arcs")))
        return true;
    /* A path for use at run time, or a record of the flags, would be hidden in the intermediate
     * code. */
    return compiles && count_matching(words, "-flto* -emit-llvm -fgpu-rdc --offload-compress") &&
           (has_notes || count_matching(words, "-fsanitize=* -fprofile-* -frecord-* -grecord-*"));
}

static void add_field(struct step *step, const char *label, const char *value) {
    strvec_push(step->arena, &step->key_fields,
                arena_format(step->arena, FIELD_OTHER "%s %s", label, value));
}

void fixed_extend_key(struct step *step) {
    const struct fixed_names *names = step->fixed;
    step->roots = (struct strvec){0};
    for (size_t i = 0; i < names->count; i++) {
        strvec_push(step->arena, &step->roots, names->folders[i].real);
        add_field(step, "a fixed name for the folder", names->folders[i].fixed);
    }
    add_field(step, "the directory", step_fixed(step, step->cwd));
    add_field(step, "the directory", step_fixed(step, step_logical_cwd(step)));
    fixed_specs_extend_key(step);
    for (size_t i = 0; i < names->source_count; i++)
        strvec_push(step->arena, &step->key_fields,
                    field_for_content(step->arena, step_fixed(step, names->sources[i].real),
                                      digest_of(names->sources[i].text, 0)));
}

const struct fixed_source *fixed_source_for(const struct step *step, const char *path) {
    for (size_t i = 0; step->fixed && i < step->fixed->source_count; i++)
        if (!strcmp(path_tidy(step->arena, step->cwd, path), step->fixed->sources[i].real))
            return &step->fixed->sources[i];
    return NULL;
}
