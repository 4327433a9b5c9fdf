#include "wrapper/pipeline/attempt.h"

#include "wrapper/mend/relocate.h"
#include "wrapper/observe/observers.h"
#include "wrapper/pipeline/stages.h"
#include "wrapper/print/message.h"
#include "wrapper/step/scripted.h"

#include <errno.h>
#include <unistd.h>

enum attempt_state attempt_bypass(struct attempt *attempt, struct bypass bypass) {
    attempt->record.outcome = OUTCOME_BYPASS;
    attempt->record.entry = (struct entry_id){0};
    refuse(&attempt->record.bypass, bypass.reason, bypass.subject);
    return UNCACHED;
}

static void choose_names(struct attempt *attempt) {
    struct step *step = &attempt->step;
    const struct observer *observer = observer_chosen(step->settings);
    bool relocates = attempt_setting(attempt, SETTING_RELOCATE) && !attempt->choice.keeps_paths;
    if (relocates)
        relocate(step);
    if (!observer->fixes_names)
        return;
    /* A worker runs a compile at its real paths. */
    bool shares = relocates && attempt_setting(attempt, SETTING_CACHE) != CACHE_OFF &&
                  !(attempt_has_workers(attempt) &&
                    (step->command.mode != MODE_LINK || step_family(step)->has_stages));
    attempt->at_real_names = *step;
    attempt->naming = naming_choose(step, shares);
    if (relocates)
        naming_map_objects(step->fixed ? &attempt->at_real_names : step);
    attempt->capture.fixed = step->fixed;
    /* A precompiled file from another machine must not arrive where its readers cannot run. */
    if (attempt->naming == NAMING_FIXED && attempt->call->remote && is_precompiling(step) &&
        !observer->works(&attempt->at_real_names, true))
        use_real_names(attempt);
}

struct attempt *attempt_new(struct call *call, struct fallback_choice choice, bool pretend) {
    struct arena *arena = call->step.arena;
    struct attempt *attempt = ARENA_NEW(arena, struct attempt, 1);
    struct step *step = &attempt->step;
    struct strvec arguments = call->arguments;
    attempt->call = call;
    attempt->choice = choice;
    attempt->capture = capture_new(arena, false);
    attempt->flight.fd = -1;
    /* The errors of a remedy that does not work are not the user's to see. */
    attempt->capture.withheld = call->remedy.count;
    attempt->mending = (struct mending){.of_user = remedy_rules(arena, call->rules, call->remedy),
                                        .self = call->self,
                                        .fallback_choice = choice.rule,
                                        .as_fallback = choice.compiler,
                                        .pretend = pretend};
    *step = call->step;
    if (choice.compiler)
        step->compiler = *choice.compiler;
    if (choice.target) {
        arguments = WORDS(arena, arena_concat(arena, "--target=", choice.target));
        strvec_extend(arena, &arguments, call->arguments);
    }
    const char *host = choice.host ? choice.host : remedy_host(call->remedy);
    if (host && step_family(step)->with_host)
        arguments = step_family(step)->with_host(arena, arguments, host);
    attempt->typed = step->command = step_parse(step, arguments);
    if (step->stage) {
        attempt->naming = step->fixed ? NAMING_FIXED : NAMING_REAL;
        attempt->has_tried_real_names = attempt->capture.withheld = true;
        return attempt;
    }
    mend(step, &attempt->mending);
    if (step->cwd)
        choose_names(attempt);
    return attempt;
}

enum attempt_state attempt_make_key(struct attempt *attempt) {
    struct bypass bypass = {0};
    if (!attempt->call->has_streams)
        refuse(&bypass, REASON_DESCRIPTOR, "a standard one is closed");
    else if (!attempt->step.cwd)
        refuse(&bypass, REASON_UNREADABLE, "the working directory");
    else if (attempt_setting(attempt, SETTING_CACHE) == CACHE_OFF)
        refuse(&bypass,
               step_uses_descriptors(&attempt->step) ? REASON_DESCRIPTOR : REASON_CACHE_OFF, NULL);
    if (bypass.reason || !step_plan(&attempt->step, &bypass))
        return attempt_bypass(attempt, bypass);
    attempt->observer = observer_chosen(attempt->step.settings);
    return OBSERVER_CHOSEN;
}

const char *attempt_subject(const struct attempt *attempt) {
    const struct step *step = &attempt->step;
    const struct argument *source = step->command.source;
    const char *output = step_output(step);
    return source && source->language ? source->value : output ? output : "this step";
}

void attempt_rewind_stdin(const struct attempt *attempt) {
    if (attempt->step.stdin_fd >= 0 && lseek(attempt->step.stdin_fd, 0, SEEK_SET) == 0)
        dup2(attempt->step.stdin_fd, STDIN_FILENO);
}

struct bytes attempt_diagnostics(const struct attempt *attempt) {
    enum { DIAGNOSTICS_LIMIT = 4 << 20 };
    return capture_text(&attempt->capture, STREAM_ERR, DIAGNOSTICS_LIMIT);
}

bool attempt_is_repeatable(const struct attempt *attempt) {
    enum reason reason = attempt->record.bypass.reason;
    const struct command *command = &attempt->step.command;
    bool reads_stdin = command->source && !strcmp(command->source->value, "-");
    const struct capture *capture = &attempt->capture;
    bool has_shown_output = capture->channels[STREAM_OUT].forwarded ||
                            (capture->merged && capture->channels[STREAM_ERR].forwarded &&
                             command->mode == MODE_PREPROCESS && !step_output(&attempt->step));
    return !attempt->interrupted && !attempt->took_input && reason != REASON_STDIN &&
           reason != REASON_DESCRIPTOR && reason != REASON_SPECIAL_FILE &&
           reason != REASON_UNDELIVERED && reason != REASON_NO_COMPILER &&
           !(attempt->record.stages.events & STAGE_GAVE_UP) && !has_shown_output &&
           (!reads_stdin || attempt->step.stdin_fd >= 0);
}

bool attempt_is_probe(const struct attempt *attempt) {
    return probe_of(&attempt->step) || probe_is_likely(&attempt->step, true);
}

bool attempt_save(struct attempt *attempt, struct result *result) {
    struct step *step = &attempt->step;
    struct bypass *bypass = &attempt->unstorable;
    attempt->basis = *result;
    if (step->store->folder.read_only || bypass->reason || !store_prepare(step->store, bypass) ||
        !save_result(step, result, &attempt->record.entry, bypass))
        return false;
    lookup_remember(step);
    return true;
}

enum attempt_state attempt_restore(struct attempt *attempt, struct result *from,
                                   enum attempt_state otherwise) {
    struct call_record *record = &attempt->record;
    struct hit *hit = &attempt->hit;
    bool holds_text = hit->exit_code || attempt->step.stage || attempt->call->remedy.count;
    enum restore_status status = attempt->capture.fixed
                                     ? restore_at_fixed_names(attempt)
                                     : restore(hit, holds_text ? &attempt->capture : NULL);
    /* Running a script now would repeat what has just been restored. */
    if (status == STREAM_REFUSED && step_may_run_scripts(&attempt->step)) {
        say(attempt->step.arena, "cannot write what %s printed", attempt->step.compiler.name);
        hit->exit_code = 1;
    } else if (status == STREAM_REFUSED) {
        return attempt_bypass(attempt, (struct bypass){REASON_UNDELIVERED, strerror(errno)});
    }
    if (status == NOT_RESTORED) {
        record->why = "the stored result was incomplete, or could not be written";
        record->cause = record->cause.kind ? record->cause : (struct cause){CAUSE_CACHE, NULL};
        return otherwise;
    }
    record->outcome = OUTCOME_HIT;
    record->why = hit->remark;
    record->entry = hit->id;
    record->compiler_us = hit->duration_us;
    record->wait_status = exit_status(hit->exit_code);
    if (from) {
        record->is_remote = attempt->call->settled = true;
        attempt_save(attempt, from);
        governor_learn(&attempt->step, from->trace.peak_memory);
    }
    return FINISHED;
}
