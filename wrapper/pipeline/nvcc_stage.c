#include "wrapper/pipeline/nvcc_stage.h"

#include "cache/trace/stamp.h"
#include "cache/util/clock.h"
#include "cache/util/os.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/compiler/nvcc_stages.h"
#include "wrapper/pipeline/fallback.h"
#include "wrapper/pipeline/nvcc_stage_run.h"
#include "wrapper/pipeline/pipeline.h"
#include "wrapper/print/message.h"
#include "wrapper/process/process.h"
#include "wrapper/step/fixed_words.h"
#include "wrapper/step/probe.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

extern char **environ;

enum { MOST_PARALLEL_STAGES = 8 };

bool nvcc_has_stages(const struct attempt *attempt) {
    const struct step *step = &attempt->step;
    return step_family(step)->has_stages && attempt->observer->sees_every_path &&
           !step->environment.preloads && !probe_of(step) &&
           nvcc_cuda_source(nvcc_all_words(step->arena, step->command.typed));
}

static bool wants(const struct stage_call *call, struct memo *memo) {
    unsigned traits = program_traits(memo, call->path);
    /* A script may have given the host compiler limits or descriptors of its own. */
    return nvcc_is_device_stage(call->path, traits) ||
           (nvcc_is_host_stage(call->argv, traits) && program_is_known(call->programs));
}

static const char *real_text(const struct stage_run *run, const char *text) {
    const struct fixed_names *names = run->files.fixed;
    struct bytes real =
        names ? fixed_names_remove(run->arena, names, bytes_of(text), false) : bytes_of(text);
    return arena_copy(run->arena, real.data, real.size);
}

/* nvcc makes a module id of the source's path and first external symbol, or else at random. Two
 * objects with one id cannot be linked together. So a random one is for one command only, and at
 * fixed names, where many files have the same path, the content counts as part of the path. */
static void keep_id_unique(struct stage_run *run, struct strvec argv, size_t place) {
    const struct step *whole = &run->handover->whole->step;
    const char *command =
        nvcc_without_added_targets(run->arena, nvcc_all_words(run->arena, whole->command.typed));
    struct content source = {0}, preprocessed = {0};
    strvec_push(run->arena, &run->stage.key_fields,
                arena_format(run->arena, FIELD_OTHER "a module id for %s in %s", command,
                             step_place(whole)));
    run->report->observations.stages.events |= STAGE_MADE_MODULE_ID;
    if (!whole->fixed)
        return;
    content_of(&run->store.memo, real_text(run, argv.items[place]), &source);
    for (size_t i = 1; i < argv.count; i++)
        if (has_suffix(argv.items[i], ".ii"))
            content_of(&run->store.memo, real_text(run, argv.items[i]), &preprocessed);
    const struct digest parts[] = {digest_of(bytes_of(argv.items[place]), 0), source.outline,
                                   preprocessed.digest};
    argv.items[place] = arena_format(run->arena, "/%s/%s",
                                     digest_hex(run->arena, digest_of(VARIABLE_BYTES(parts), 0)),
                                     path_name(argv.items[place]));
}

/* This process takes the place of the held one. */
static bool take_surroundings(struct stage_run *run) {
    struct strvec variables = {0};
    for (size_t i = 0; i < run->held->variables.count; i++)
        if (!after_prefix(run->held->variables.items[i], "CCSHIM_INSIDE="))
            strvec_push(run->arena, &variables, real_text(run, run->held->variables.items[i]));
    environ = strvec_array(run->arena, variables);
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        const char *path =
            process_descriptor(run->arena, run->held->pid, stream_descriptor(stream));
        run->streams[stream] = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY) : -1;
    }
    return run->streams[STREAM_OUT] >= 0 && run->streams[STREAM_ERR] >= 0;
}

static bool plan_stage(struct stage_run *run) {
    struct arena *arena = run->arena;
    const struct attempt *whole = run->handover->whole;
    struct call *call = &run->call;
    struct strvec argv = run->held->argv, real = {0};
    size_t id_path = run->is_for_device ? nvcc_stage_id_path(argv) : 0;
    if (id_path)
        keep_id_unique(run, argv, id_path);
    strvec_push(arena, &run->stage.key_fields, FIELD_OTHER "a stage of nvcc");
    run->stage.ignores_cwd = nvcc_stage_ignores_cwd(run->held->path);
    const char *place =
        run->stage.ignores_cwd ? "" : step_fixed(&whole->step, step_place(&whole->step));
    const char *salt = arena_concat(arena, place, strvec_join(arena, run->stage.key_fields, '\n'));
    if (!take_surroundings(run) || !stage_files_begin(&run->files, &argv, salt))
        return false;
    for (size_t i = 1; i < argv.count; i++)
        strvec_push(arena, &real, real_text(run, argv.items[i]));
    run->stage.folder = run->files.link;
    run->stage.real_folder = file_real_path(arena, run->files.folder);
    run->stage.inputs = run->files.inputs;
    run->stage.subject = arena_concat(arena, run->handover->source, nvcc_stage_target(argv));
    run->stage.is_governed = !whole->admission.is_inside_another;
    run->stage.core_lock = run->handover->core_lock;
    *call = (struct call){{arena, whole->step.settings, &run->store, whole->step.cwd,
                           (struct compiler){real_text(run, argv.items[0]), run->held->path, NULL},
                           .fixed = run->files.fixed, .stage = &run->stage, .stdin_fd = -1},
                          whole->call->self,
                          real,
                          .started_ns = clock_steady_ns(),
                          .has_streams = true};
    /* An agent that this process started would count as a survivor of nvcc. */
    if (whole->call->remote && !whole->call->remote->client.broken)
        call->remote = remote_new(&call->step, call->self);
    return !(step_parse(&call->step, real).traits & TRAIT_SCRIPTED && !run->is_for_device) &&
           strvec_equal(fixed_words(&call->step, real),
                        (struct strvec){argv.items + 1, argv.count - 1});
}

static bool has_result(const struct attempt *attempt) {
    return attempt->record.outcome == OUTCOME_HIT || attempt->record.is_remote ||
           (attempt->report.was_intercepted && attempt->report.ending == ENDING_RAN &&
            !attempt->report.observations.rerun);
}

static struct attempt *run_with_retries(struct stage_run *run) {
    struct stage_totals *totals = &run->report->observations.stages;
    struct attempt *attempt = attempt_new(&run->call, (struct fallback_choice){0}, false), *next;
    enum failure failure = FAILURE_NONE;
    size_t retries = 0;
    for (pipeline_attempt(attempt); has_result(attempt) && attempt->record.wait_status;
         pipeline_attempt(attempt = next), retries++) {
        failure = fallback_classify(attempt);
        /* For a host compiler that crashes, the whole call has other ones to try. */
        next = fallback_retry_stage(attempt, retries, run->is_for_device);
        for (size_t i = 0; next && i < attempt->report.recording.effect_count; i++)
            if (!stage_files_own(&run->files, attempt->report.recording.effects[i].path))
                stage_files_remove_stray(attempt->report.recording.effects[i].path);
        if (next)
            continue;
        if (failure == FAILURE_STARVED || (failure == FAILURE_CRASH && run->is_for_device))
            totals->events |= STAGE_GAVE_UP;
        return attempt;
    }
    if (retries && has_result(attempt)) {
        totals->events |= STAGE_WAS_RETRIED;
        say(run->arena, "%s %s on %s; a retry succeeded", path_name(run->held->path),
            fallback_verb(failure), run->handover->source);
    }
    return attempt;
}

static bool run_stage(const struct handover *self, struct arena *arena,
                      const struct stage_call *held, struct report *report) {
    const struct nvcc_handover *handover = (const struct nvcc_handover *)self;
    const struct step *whole = &handover->whole->step;
    struct stage_run run = {handover, held, arena, report,
                            .files = {.arena = arena, .folder = held->folder}};
    struct folder folder = whole->store->folder;
    struct fixed_names names = whole->fixed ? *whole->fixed : (struct fixed_names){0};
    names.source_count = 0;
    run.files.fixed = whole->fixed ? &names : NULL;
    folder.arena = arena;
    store_init(&run.store, folder);
    run.is_for_device =
        nvcc_is_device_stage(held->path, program_traits(&run.store.memo, held->path));
    report->observations.rerun = run.is_for_device ? RERUN_AT_REAL_NAMES : RERUN_NO;
    if (!plan_stage(&run))
        return false;
    *handover->has_begun = true;
    struct attempt *attempt = run_with_retries(&run);
    const struct call_record *record = &attempt->record;
    if (!has_result(attempt) || !nvcc_stage_report(&run, attempt))
        return false;
    struct stage_totals *totals = &report->observations.stages;
    report->wait_status = record->wait_status;
    totals->count = 1;
    totals->hits = record->outcome == OUTCOME_HIT;
    totals->events |= record->is_remote && !totals->hits ? STAGE_RAN_REMOTELY : 0;
    if (attempt_setting(attempt, SETTING_CACHE) != CACHE_ON || run.files.is_unshared ||
        (!totals->hits && !record->entry.serial))
        totals->events |= STAGE_MUST_RUN_AGAIN;
    if (!held->is_repeat)
        call_record_write_stage(&attempt->step, record, run.call.started_ns);
    return true;
}

/* Without a budget, nothing would keep the stages from taking more memory than nvcc alone. */
static const char *parallel_flag(const struct attempt *attempt, struct strvec words) {
    enum { FIRST_TESTED_RELEASE = 12 };
    const struct step *step = &attempt->step;
    unsigned cores = attempt_has_workers(attempt) ? MOST_PARALLEL_STAGES : os_count_cores();
    bool is_governed = attempt->admission.budget.kind != BUDGET_OFF &&
                       !attempt->admission.is_inside_another && !attempt->admission.alone &&
                       !attempt->has_failed;
    return cores > 1 && is_governed && nvcc_would_gain_by_threads(words) &&
                   step_family(step)->makes_object(&step->command) &&
                   step_identity(step).version[0] >= FIRST_TESTED_RELEASE
               ? arena_format(step->arena, "--threads=%u",
                              cores < MOST_PARALLEL_STAGES ? cores : MOST_PARALLEL_STAGES)
               : NULL;
}

const struct handover *nvcc_handover(struct attempt *attempt) {
    const struct step *step = &attempt->step;
    struct strvec words = nvcc_all_words(step->arena, step->command.typed);
    struct nvcc_handover *handover = ARENA_NEW(step->arena, struct nvcc_handover, 1);
    void *shared =
        mmap(NULL, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return NULL;
    const char *flag = parallel_flag(attempt, words);
    *handover = (struct nvcc_handover){
        {wants, run_stage, stage_files_remove, flag, "nvcc warning"},
        attempt,
        nvcc_cuda_source(words),
        shared,
        flag && !attempt_has_workers(attempt) ? create_scratch(step->arena) : -1};
    attempt->admission.has_stages = handover->has_begun;
    if (attempt->call->remote)
        client_connect(&attempt->call->remote->client);
    return &handover->base;
}
