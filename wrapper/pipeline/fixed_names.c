/* The stages that only a step at fixed names has: see wrapper/mend/naming.h.
 *
 * Such a run is stopped before any side effect, and its text is held until it ends. So if it fails,
 * or leaves a name that cannot be made real, the step can always start again at real names. */
#include "cache/trace/stamp.h"
#include "wrapper/observe/observers.h"
#include "wrapper/pipeline/stages.h"
#include "wrapper/process/signals.h"
#include "wrapper/step/fixed_outputs.h"
#include "wrapper/step/gpu.h"
#include "wrapper/step/message_paths.h"
#include "wrapper/step/preprocessor_check.h"
#include "wrapper/step/scripted.h"

#include <fcntl.h>
#include <unistd.h>

enum attempt_state use_real_names(struct attempt *attempt) {
    attempt->step = attempt->at_real_names;
    /* It may yet quote a module that has fixed names. But a script's text cannot wait for its end.
     */
    if (step_may_run_scripts(&attempt->step))
        attempt->capture.fixed = NULL;
    attempt->naming = NAMING_REAL;
    return MENDED;
}

enum attempt_state look_up_at_real_names(struct attempt *attempt) {
    attempt->has_tried_real_names = true;
    attempt->at_fixed_names =
        memcpy(ARENA_NEW(attempt->step.arena, struct attempt, 1), attempt, sizeof *attempt);
    return use_real_names(attempt);
}

enum attempt_state return_to_fixed_names(struct attempt *attempt) {
    *attempt = *attempt->at_fixed_names;
    attempt->at_fixed_names = NULL;
    return MISSED;
}

/* clang's precompiled headers record the time, so it follows from the text. */
static const char *write_copy(struct arena *arena, struct bytes text) {
    const char *path = write_temporary(arena, text);
    const struct timespec time = {.tv_sec = 1 + (time_t)(digest_of(text, 0).low % 1000000000)};
    return path && utimensat(AT_FDCWD, path, (struct timespec[]){time, time}, 0) == 0 ? path : NULL;
}

static void run_with_copies(struct attempt *attempt, struct launch *launch) {
    const struct fixed_names *names = attempt->step.fixed;
    bool is_ready = true;
    for (size_t i = 0; i < names->source_count; i++)
        is_ready &=
            !!(names->sources[i].copy = write_copy(attempt->step.arena, names->sources[i].text));
    struct observed_run run = {attempt->step.arena, &attempt->step,
                               .fixed_only = attempt->naming == NAMING_FIXED_ONLY};
    attempt->report = (struct report){.ending = ENDING_NO_OBSERVER};
    if (is_ready)
        observer_run(observer_chosen(attempt->step.settings), &run, launch, &attempt->report);
    for (size_t i = 0; i < names->source_count; i++)
        if (names->sources[i].copy)
            unlink(names->sources[i].copy);
}

static bool run_will_do(struct attempt *attempt, const struct launch *launch, bool has_own_id) {
    struct report *report = &attempt->report;
    if (report->ending != ENDING_RAN || report->observations.rerun)
        return false;
    if (report->interrupted_by || attempt->naming == NAMING_FIXED_ONLY || attempt->step.stage)
        return true;
    if (attempt->capture.channels[STREAM_ERR].size &&
        messages_may_wrap(&attempt->step, &(struct finished_run){.report = report}))
        return false;
    /* Otherwise the id is that of every file at this path in any project. */
    if (launch->handover && !(report->observations.stages.events & STAGE_MADE_MODULE_ID))
        return false;
    bool may_lack_id = !has_own_id && command_compiles(&attempt->step.command) &&
                       attempt->step.command.mode != MODE_LINK &&
                       program_has(report->observations.programs, PROGRAM_INTEGRATED);
    for (size_t i = 0; i < report->recording.effect_count; i++) {
        const char *path = report->recording.effects[i].path;
        if (!fixed_output_is_usable(&attempt->step, path,
                                    program_has(report->observations.programs, PROGRAM_UNKNOWN)) ||
            (may_lack_id && gpu_output_has_id(path)))
            return false;
    }
    return !report->wait_status;
}

static void remove_outputs(const struct recording *recording) {
    for (size_t i = 0; i < recording->effect_count; i++)
        if (recording->effects[i].kind == EFFECT_WRITE && recording->effects[i].suits_plain)
            unlink(recording->effects[i].path);
}

static bool rewrite_outputs(struct attempt *attempt) {
    const struct step *step = &attempt->step;
    struct report *report = &attempt->report;
    struct stat status;
    bool is_done = true;
    report->originals = ARENA_NEW(step->arena, int, report->recording.effect_count);
    for (size_t i = 0; i < report->recording.effect_count; i++) {
        struct effect *effect = &report->recording.effects[i];
        report->originals[i] = -1;
        if (effect->kind != EFFECT_WRITE)
            continue;
        if (lstat(effect->path, &status) != 0 || stamp_of(&status) != effect->stamp)
            refuse(&report->bypass, REASON_INPUT_CHANGED, effect->path);
        is_done &= fixed_output_expose_source(step, effect->path);
        naming_note_output(step, effect->path);
        if (lstat(effect->path, &status) == 0)
            effect->stamp = stamp_of(&status);
        is_done &= fixed_output_rewrite(step, effect->path, &report->originals[i]);
    }
    return is_done;
}

bool run_at_fixed_names(struct attempt *attempt, struct launch *launch) {
    struct report *report = &attempt->report;
    const char *id_flag;
    if (!gpu_distinguish_unit(&attempt->step, &id_flag) && attempt->naming == NAMING_FIXED)
        return false;
    if (id_flag)
        strvec_push(attempt->step.arena, &launch->argv, id_flag);
    run_with_copies(attempt, launch);
    signals_defer();
    bool is_done =
        run_will_do(attempt, launch, id_flag) && (attempt->step.stage || rewrite_outputs(attempt));
    if (!is_done)
        remove_outputs(&report->recording);
    signals_resume();
    if (!is_done)
        capture_release(&attempt->capture);
    return is_done;
}

enum restore_status restore_at_fixed_names(struct attempt *attempt) {
    struct hit *hit = &attempt->hit;
    enum restore_status status = restore(hit, &attempt->capture);
    for (size_t i = 0; status == RESTORED && attempt->step.fixed && i < hit->file_count; i++)
        naming_note_output(&attempt->step, hit->files[i].effect.path);
    if (status == RESTORED && !hit->exit_code)
        capture_forward(&attempt->capture);
    return attempt->capture.write_failed ? STREAM_REFUSED : status;
}
