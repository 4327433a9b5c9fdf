#include "wrapper/step/fixed_constraints.h"

#include "wrapper/compiler/elf.h"
#include "wrapper/step/fixed_specs.h"
#include "wrapper/step/roots.h"

#include <limits.h>

static bool is_above_folder(const struct step *step, const char *path) {
    const char *rest;
    if (!fixed_folder_of(step->fixed, path, &rest) || !*rest)
        return false;
    while (after_prefix(rest, "/.."))
        rest += strlen("/..");
    return !*rest || !strcmp(rest, "/");
}

/* The key has the text of each copy. And what is above a folder is always a folder, though near the
 * top of the tree several such are one. */
static void forget_own_paths(const struct step *step, struct recording *recording) {
    FOR_FACTS (fact, recording) {
        if (!(fact->asks & (ASK_READ | ASK_CAN_WRITE)) && is_above_folder(step, fact->path))
            fact->asks = 0;
        for (size_t i = 0; i < step->fixed->source_count; i++)
            if (!strcmp(fact->path, step->fixed->sources[i].copy))
                fact->asks = 0;
    }
    fixed_specs_forget(step, recording);
    drop_unasked(recording);
}

/* In case a real name came by a way that no observer sees, such as /proc/self/maps. */
static void search_result(const struct step *step, const struct finished_run *run, bool *found) {
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (run->capture->channels[stream].size)
            roots_search(run->capture->channels[stream].copy, step->roots, found);
    for (size_t i = 0; i < run->report->recording.effect_count; i++)
        if (run->effect_fds[i] >= 0)
            roots_search(run->effect_fds[i], step->roots, found);
}

/* Two copies of a file can be linked together only if each has symbols of its own. */
static bool exports_random_id(const struct step *step, const struct finished_run *run) {
    const struct recording *recording = &run->report->recording;
    const char *id = run->report->observations.stages.random_id;
    for (size_t i = 0; *id && i < recording->effect_count; i++) {
        struct bytes object;
        if (run->effect_fds[i] >= 0 && file_contains(run->effect_fds[i], id) &&
            (!read_file(step->arena, recording->effects[i].path, INT_MAX, &object) ||
             elf_may_have_global(step->arena, object, id)))
            return true;
    }
    return false;
}

void infer_at_fixed_names(const struct step *step, const struct finished_run *run,
                          struct constraints *constraints) {
    bool *is_held = ARENA_NEW(step->arena, bool, step->roots.count);
    forget_own_paths(step, &run->report->recording);
    if (run_used(run, PROGRAM_UNKNOWN) || step_has(step, TRAIT_SCRIPTED))
        search_result(step, run, is_held);
    for (size_t i = 0; i < step->roots.count; i++)
        constraints->root_flags[i] = is_held[i] ? ROOT_PINNED : 0;
    ties_blame_pins(step, constraints, TIE_HELD_IN_OUTPUT, step_output(step));
    for (size_t i = 0; i < step->roots.count; i++)
        if (run->report->observations.real_names & (1U << i))
            constraints->root_flags[i] = ROOT_PINNED;
    ties_blame_pins(step, constraints, TIE_REAL_NAME, NULL);
    if (exports_random_id(step, run))
        memset(constraints->root_flags, ROOT_PINNED, step->roots.count);
    ties_blame_pins(step, constraints, TIE_RANDOM_ID, NULL);
    constraints_add(constraints, step, CONTEXT_CURRENT);
}
