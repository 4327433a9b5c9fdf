#include "wrapper/step/hashing.h"

#include "wrapper/compiler/elf.h"
#include "wrapper/compiler/identity.h"
#include "wrapper/step/gpu.h"
#include "wrapper/step/preprocessor_check.h"
#include "wrapper/step/roots.h"

#include <fcntl.h>

enum {
    /* The first versions of clang that are known to apply -fmacro-prefix-map to __builtin_FILE, and
     * to the names of lambdas and unnamed types. */
    CLANG_MAPS_BUILTINS = 14,
    CLANG_MAPS_TYPE_NAMES = 17,
    /* From this one on, __PRETTY_FUNCTION__ in C is known to have no types in it. */
    CLANG_OMITS_C_TYPES = 16,
    /* The first gcc that is known to make the id of a split unit from mapped paths alone. */
    GCC_MAPS_SPLIT_IDS = 12,
};

/* The targets with ELF or Mach-O objects. Windows and AIX name some symbols by a hash of the
 * source's path. */
static bool has_known_format(int object) {
    char head[20];
    size_t got;
    if (!read_at(object, head, sizeof head, 0, &got) || got < sizeof head)
        return false;
    return elf_machine((struct bytes){head, got}) || !memcmp(head + 1, "\xfa\xed\xfe", 3);
}

static bool has_known_target(const struct step *step, const struct finished_run *run) {
    const struct recording *recording = &run->report->recording;
    if (step->command.mode == MODE_ASSEMBLY)
        return !step_is_in_dialect(step) && !step->command.is_for_gpus &&
               matches_any(step_identity(step).os, "linux darwin");
    for (size_t i = 0; step->command.mode == MODE_OBJECT && i < recording->effect_count; i++)
        if ((!step->names.main || !strcmp(recording->effects[i].path, step->names.main)) &&
            run->effect_fds[i] >= 0 && !step_is_side_output(step, recording->effects[i].path) &&
            (!has_known_format(run->effect_fds[i]) || gpu_hides_text(step, run->effect_fds[i])))
            return false;
    return true;
}

unsigned hashing_root_flags(const struct step *step, const struct finished_run *run,
                            const char *root) {
    bool is_clang = run_used(run, PROGRAM_HASHES_SOURCES), is_debug = step_has(step, TRAIT_DEBUG);
    struct identity identity = is_clang ? step_identity(step) : (struct identity){0};
    unsigned version = identity.version[0], flags = 0;
    /* Preprocessed text shows all that it has of a path. */
    if (step->command.mode == MODE_PREPROCESS)
        return 0;
    bool is_assembly =
        step->command.input_count == 1 && step->command.source->language == LANGUAGE_ASSEMBLY;
    /* No preprocessor check can be made for a dialect, so origins.c asks its family instead. */
    if (!step_is_in_dialect(step) && !step_is_bare_assembly(step) &&
        (!roots_are_mapped(step, root, TRAIT_MAPS_MACRO) ||
         (is_clang && version < CLANG_MAPS_BUILTINS)))
        flags |= ROOT_CHECK_MACROS;
    if (is_clang && !is_assembly && (step_may_be_cxx(step) || version < CLANG_OMITS_C_TYPES) &&
        (flags || version < CLANG_MAPS_TYPE_NAMES))
        flags |= ROOT_CHECK_TYPE_NAMES;

    bool is_known = has_known_target(step, run) && !step_has(step, TRAIT_HASHES_PATHS) &&
                    !(is_clang && !strcmp(identity.os, "windows")) &&
                    (!is_debug || roots_are_mapped(step, root, TRAIT_MAPS_DEBUG));
    if (!is_clang && count_matching(step->command.expansion.words, "-gsplit-dwarf*"))
        is_known &= step_identity(step).version[0] >= GCC_MAPS_SPLIT_IDS;
    /* For assembly, clang's debug information has a checksum of the preprocessed text. */
    if (is_clang && is_debug)
        is_known &= step_is_bare_assembly(step) || (preprocessor_can_check(step) && !is_assembly);
    return is_known ? flags : ROOT_PINNED;
}

/* gcc keeps OpenMP's device code as compressed LTO sections. Other device code can have the working
 * directory only in its debug information. */
static bool has_device_code(const struct step *step, int output) {
    return (step_has(step, TRAIT_OPENMP) && file_contains(output, ".gnu.offload_lto_")) ||
           (step_has(step, TRAIT_DEBUG) && gpu_hides_text(step, output));
}

bool hashing_hides_paths(const struct step *step, int output) {
    return (step_has(step, TRAIT_DEBUG) && elf_has_compressed_section(output)) ||
           has_device_code(step, output);
}

bool hashing_search_hidden(const struct step *step, int output, struct strvec paths, bool *found) {
    int expanded = has_device_code(step, output) ? -1 : create_scratch(step->arena);
    bool done = expanded >= 0 && elf_expand_sections(output, expanded);
    if (done)
        roots_search(expanded, paths, found);
    close_fd(&expanded);
    return done;
}

bool hashing_is_gcc_lto(const struct step *step, const struct finished_run *run) {
    return step_has(step, TRAIT_HASHES_PATHS) && !run_used(run, PROGRAM_INTEGRATED) &&
           step->command.mode >= MODE_ASSEMBLY &&
           count_matching(step->command.expansion.words, "-flto -flto=*");
}

/* Whether the step compiled a source with anything but gcc, and an output has the symbol. */
static bool has_symbol(const struct step *step, const struct finished_run *run, const char *name) {
    const struct channel *out = &run->capture->channels[STREAM_OUT];
    if (!command_compiles(&step->command) || run_used(run, PROGRAM_IGNORES_INODES))
        return false;
    for (size_t i = 0; i < run->report->recording.effect_count; i++)
        if (run->effect_fds[i] >= 0 && file_contains(run->effect_fds[i], name))
            return true;
    return out->size && file_contains(out->copy, name);
}

bool hashing_uses_offsets(const struct step *step, const struct finished_run *run) {
    return step_has(step, TRAIT_OPENMP) && has_symbol(step, run, ".artificial.");
}

bool hashing_pin_inodes(const struct step *step, const struct finished_run *run,
                        struct bypass *bypass) {
    if (!has_symbol(step, run, "__omp_offloading_") && !gpu_uses_inodes(step, run))
        return true;
    FOR_FACTS (fact, &run->report->recording) {
        struct fact pinned = {.path = fact->path, .asks = fact->asks | ASK_INODE};
        struct look look;
        if (!fact_has_content(fact) || fact->content.kind != CONTENT_TEXT || (fact->asks & ASK_RUN))
            continue;
        look_at(AT_FDCWD, fact->path, &look);
        if (!fact_learn(&step->store->memo, AT_FDCWD, fact->path, &look, &pinned) ||
            pinned.node != fact->node || !digest_equal(pinned.content.digest, fact->content.digest))
            return refuse(bypass, REASON_INPUT_CHANGED, fact->path);
        pinned.content.marks = fact->content.marks;
        *fact = pinned;
    }
    return true;
}
