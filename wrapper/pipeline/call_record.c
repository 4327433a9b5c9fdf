#include "wrapper/pipeline/call_record.h"

#include "cache/util/clock.h"
#include "cache/util/files.h"
#include "wrapper/print/json.h"
#include "wrapper/why/bypass.h"

#include <fcntl.h>
#include <sys/wait.h>

const char *outcome_name(enum outcome outcome) {
    return outcome == OUTCOME_HIT ? "hit" : outcome == OUTCOME_MISS ? "miss" : "bypass";
}

static bool used_remote(const struct call_record *call) {
    return call->is_remote || (call->stages.events & STAGE_RAN_REMOTELY);
}

static void write_log(const struct step *step, const struct record *record,
                      const struct call_record *call) {
    struct arena *arena = step->arena;
    json_t *line = json_object();
    json_add_number(line, "time_ms", record->time_ms);
    json_add_text(arena, line, "outcome", outcome_name(record->outcome));
    json_add_text(arena, line, "reason", reason_name(record->reason));
    json_add_text(arena, line, "cause",
                  record->outcome == OUTCOME_MISS ? cause_name(record->cause.kind) : "");
    json_add_text(arena, line, "why", record->why);
    json_add_text(arena, line, "source", record->source);
    json_add_text(arena, line, "output", record->output);
    json_add_text(arena, line, "cwd", record->cwd);
    json_add_text(arena, line, "compiler", step->compiler.path);
    json_add_number(line, "exit", record->exit_code);
    json_add_number(line, "peak_memory_bytes", record->peak_memory);
    json_object_set_new(line, "waited_ms", json_real((double)record->waited_us / 1000));
    json_add_number(line, "restarts", call->restarts);
    json_object_set_new(line, "remote", json_boolean(used_remote(call)));
    json_add_text(arena, line, "remote_error", call->trouble ? call->trouble : "");
    json_object_set_new(line, "duration_ms", json_real((double)record->duration_us / 1000));
    json_object_set_new(line, "rules", json_list(arena, call->rules));
    json_add_text(arena, line, "fallback", call->fallback ? call->fallback : "");
    const char *text = json_finish(arena, line);
    /* One write, so that the lines of parallel calls never mix. */
    int fd = open(step->settings->of[SETTING_LOG].text,
                  O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
    if (fd >= 0)
        write_all(fd, text, strlen(text));
    close_fd(&fd);
}

static const char *explain(const struct step *step, const struct call_record *call) {
    struct arena *arena = step->arena;
    const char *why = call->why ? call->why : "";
    if (call->outcome == OUTCOME_BYPASS)
        why = bypass_explain(step, call->bypass, call->wait_status, call->recording);
    if (call->outcome == OUTCOME_HIT)
        return why;
    if (call->stages.count)
        why = arena_format(arena, "%s; %u of its %u stages hit", why, call->stages.hits,
                           call->stages.count);
    if (used_remote(call))
        why = arena_concat(arena, why, "; ran remotely");
    else if (call->why_local)
        why = arena_format(arena, "%s; ran locally, since %s", why, call->why_local);
    return call->trouble ? arena_format(arena, "%s; remote: %s", why, call->trouble) : why;
}

static unsigned extra_counters(const struct call_record *call) {
    enum counter remote =
        call->outcome == OUTCOME_HIT ? COUNTER_REMOTE_HITS : COUNTER_REMOTE_EXECUTIONS;
    return (call->rules.count ? 1U << COUNTER_MENDED : 0) |
           (call->fallback || (call->stages.events & STAGE_WAS_RETRIED) ? 1U << COUNTER_FALLBACKS
                                                                        : 0) |
           (used_remote(call) ? 1U << remote : 0) |
           (call->is_verified ? 1U << COUNTER_VERIFIED : 0) |
           (call->is_mismatch ? 1U << COUNTER_MISMATCHES : 0) |
           (call->trouble ? 1U << COUNTER_REMOTE_ERRORS : 0);
}

static void add_output(const struct step *step, const struct effect *effect, struct strvec *files) {
    const char *output = step_output(step);
    if (effect->kind == EFFECT_WRITE && !effect->role && !has_suffix(effect->path, ".d") &&
        !(output && !strcmp(effect->path, output)))
        strvec_push(step->arena, files, effect->path);
}

/* Dependency files are left out, since nearly every compile has one and nobody asks about it. */
static const char *other_files(const struct step *step, const struct call_record *call) {
    struct strvec files = {0};
    FOR_ARGUMENTS (argument, &step->command)
        if (argument->language && argument != step->command.source)
            strvec_push(step->arena, &files, argument->value);
    if (call->outcome == OUTCOME_HIT || call->is_remote)
        for (size_t i = 0; i < call->hit->file_count; i++)
            add_output(step, &call->hit->files[i].effect, &files);
    else if (call->recording)
        for (size_t i = 0; i < call->recording->effect_count; i++)
            add_output(step, &call->recording->effects[i], &files);
    return strvec_join(step->arena, files, '\n');
}

static uint64_t saved_us(const struct call_record *call, uint64_t duration_us) {
    return call->outcome == OUTCOME_HIT && call->compiler_us > duration_us
               ? call->compiler_us - duration_us
               : 0;
}

void call_record_write_stage(const struct step *step, const struct call_record *call,
                             uint64_t started_ns) {
    enum counter counter = call->outcome == OUTCOME_HIT ? COUNTER_STAGE_HITS : COUNTER_STAGE_MISSES;
    store_record(
        step->store,
        &(struct record){.outcome = OUTCOME_NOTE,
                         .extra_counters =
                             1U << counter | (call->is_mismatch ? 1U << COUNTER_MISMATCHES : 0),
                         .time_ms = (uint64_t)(clock_wall_ns() / NS_PER_MS),
                         .saved_us = saved_us(call, (clock_steady_ns() - started_ns) / NS_PER_US),
                         .entry = call->entry});
}

void call_record_write(const struct step *step, const struct call_record *call,
                       uint64_t started_ns) {
    const struct argument *source = step->command.source;
    const char *output = step_output(step);
    int status = call->wait_status;
    struct record record = {
        .outcome = call->outcome,
        .reason = call->outcome == OUTCOME_BYPASS ? call->bypass.reason : REASON_NONE,
        .extra_counters = extra_counters(call),
        .time_ms = (uint64_t)(clock_wall_ns() / NS_PER_MS),
        .duration_us = (clock_steady_ns() - started_ns) / NS_PER_US,
        .entry = call->entry,
        .cwd = step->cwd ? step->cwd : "",
        .source = source ? source->value : "",
        .output = output ? output : "",
        .why = explain(step, call),
        .exit_code = (uint64_t)(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status)),
        .peak_memory = call->peak_memory,
        .waited_us = call->waited_us,
        .rules = strvec_join(step->arena, call->rules, '\n'),
        .fallback = call->fallback,
        .culprit = call->outcome == OUTCOME_MISS ? call->culprit : NULL,
        .other_files = other_files(step, call),
        .trouble = call->trouble,
        .trouble_kind = call->trouble_kind,
        .cause = call->outcome == OUTCOME_MISS ? call->cause : (struct cause){0},
    };
    record.saved_us = saved_us(call, record.duration_us);
    if (call->outcome != OUTCOME_HIT)
        folder_prepare(&step->store->folder);
    store_record(step->store, &record);
    if (*step->settings->of[SETTING_LOG].text)
        write_log(step, &record, call);
}
