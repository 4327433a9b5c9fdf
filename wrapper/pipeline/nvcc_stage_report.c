#include "wrapper/pipeline/nvcc_stage_run.h"

#include "wrapper/compiler/nvcc_stages.h"
#include "wrapper/compiler/ptx.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static void add_fact(struct stage_run *run, struct fact fact) {
    struct recording *recording = &run->report->recording;
    fact.asks |= (fact.asks & (ASK_READ | ASK_OUTLINE)) == ASK_READ ? ASK_VERBATIM : 0;
    fact.asks &= ~(unsigned)(ASK_OUTLINE | ASK_NO_TWINS);
    if (!stage_files_own(&run->files, fact.path))
        *ARENA_PUSH(run->arena, recording->facts, recording->fact_count) = fact;
}

/* A stored result has only the outcome of a search of PATH, where a run shows each try. */
static void add_search(struct stage_run *run, const char *name) {
    struct strvec folders = strvec_split(run->arena, program_search_path(), ':');
    for (size_t i = 0; i < folders.count; i++) {
        const char *path = path_join(run->arena, *folders.items[i] ? folders.items[i] : ".", name);
        add_fact(run, (struct fact){path, ASK_STAT | ASK_CAN_RUN,
                                    .kind = access(path, F_OK) == 0 ? FACT_FILE : FACT_ABSENT});
        if (access(path, X_OK) == 0)
            return;
    }
}

/* Tells the whole call what the stage's result depends on. Fails if that cannot be told. */
static bool report_basis(struct stage_run *run, const struct attempt *attempt) {
    struct observations *observations = &run->report->observations;
    const struct call_record *record = &attempt->record;
    struct result basis = attempt->basis;
    if (!basis.constraints.context && record->outcome == OUTCOME_HIT)
        basis = lookup_basis(attempt->lookup);
    if (!basis.constraints.context)
        run->report->bypass = record->bypass;
    for (size_t i = 0; i < basis.fact_count; i++)
        add_fact(run, basis.facts[i]);
    for (size_t i = 0; i < basis.constraints.searches.count; i += 2)
        add_search(run, basis.constraints.searches.items[i]);
    for (size_t i = 0; run->files.fixed && i < basis.constraints.roots.count; i++)
        observations->real_names |= basis.constraints.root_flags[i] & ROOT_PINNED ? 1U << i : 0;
    observations->read_processor = basis.constraints.context & (1U << CONTEXT_PROCESSOR);
    return (basis.constraints.context || record->bypass.reason) &&
           !(basis.constraints.context & (1U << CONTEXT_ENVIRONMENT));
}

/* ptxas and fatbinary put its paths where they cannot be changed. */
static bool map_device_paths(const struct stage_run *run, const char *path) {
    const struct step *whole = &run->handover->whole->step;
    struct strvec maps = {0};
    struct bytes text;
    for (size_t i = 0; i < whole->map_count; i++)
        strvec_push(run->arena, &maps,
                    strchr(step_fixed(whole, whole->command.typed.items[i]), '/'));
    return read_file(run->arena, path, INT_MAX, &text) &&
           ptx_map_paths(run->arena, &text, maps, FIXED_MARK) && stage_files_write(path, text);
}

static void note_module_id(struct stage_run *run, const char *path) {
    char *part = run->report->observations.stages.random_id;
    struct bytes id;
    if (read_file(run->arena, path, PATH_MAX, &id))
        (void)snprintf(part, sizeof run->report->observations.stages.random_id, "%s",
                       nvcc_random_part_of_id(id.data));
}

static bool deliver_effect(struct stage_run *run, struct effect effect) {
    struct recording *recording = &run->report->recording;
    bool is_temporary = stage_files_own(&run->files, effect.path);
    if ((is_temporary && effect.kind == EFFECT_REMOVE) ||
        (!is_temporary && stage_files_remove_stray(effect.path)))
        return true;
    if (is_temporary && !(effect.path = stage_files_deliver(&run->files, effect.path)))
        return false;
    if (!is_temporary && !effect.suits_plain)
        refuse(&run->report->bypass, REASON_ODD_OUTPUT, effect.path);
    if (effect.kind == EFFECT_WRITE && has_suffix(effect.path, ".module_id"))
        note_module_id(run, effect.path);
    effect.suits_plain &= !is_temporary;
    *ARENA_PUSH(run->arena, recording->effects, recording->effect_count) = effect;
    return !run->files.fixed || effect.kind != EFFECT_WRITE ||
           !nvcc_stage_makes_ptx(run->held->path, effect.path) ||
           map_device_paths(run, effect.path);
}

static bool deliver(struct stage_run *run, const struct attempt *attempt) {
    const struct call_record *record = &attempt->record;
    bool was_restored =
        !record->is_verified && (record->outcome == OUTCOME_HIT || record->is_remote);
    const struct recording *made = attempt->recording;
    struct stage_totals *totals = &run->report->observations.stages;
    /* Without a recording, no one knows what it wrote. */
    if (!was_restored && !made && !record->wait_status)
        return false;
    for (size_t i = 0; i < (was_restored ? attempt->hit.file_count
                            : made       ? made->effect_count
                                         : 0);
         i++)
        if (!deliver_effect(run, was_restored ? attempt->hit.files[i].effect : made->effects[i]))
            return false;
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        struct bytes text = stage_files_translate(
            &run->files, capture_text(&attempt->capture, stream, SIZE_MAX - 1));
        write_all(run->streams[stream], text.data, text.size);
        totals->text_size += text.size;
        if (text.size && *nvcc_stage_target(run->held->argv))
            totals->text_hash = hash_of(text.data, text.size, totals->text_hash) | 1;
    }
    return true;
}

bool nvcc_stage_report(struct stage_run *run, const struct attempt *attempt) {
    return report_basis(run, attempt) && deliver(run, attempt);
}
