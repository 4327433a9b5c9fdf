#include "wrapper/pipeline/call_record.h"

#include "cache/util/clock.h"
#include "cache/util/files.h"
#include "wrapper/print/json.h"

#include <fcntl.h>
#include <sys/wait.h>

const char *outcome_name(enum outcome outcome) {
    return outcome == OUTCOME_HIT ? "hit" : outcome == OUTCOME_MISS ? "miss" : "bypass";
}

static void write_log(const struct step *step, const struct record *record,
                      const struct call_record *call_record) {
    struct arena *arena = step->arena;
    json_t *line = json_object();
    json_add_number(line, "time_ms", record->time_ms);
    json_add_text(arena, line, "outcome", outcome_name(record->outcome));
    json_add_text(arena, line, "reason", reason_name(record->reason));
    json_add_text(arena, line, "why", record->why);
    json_add_text(arena, line, "source", record->source);
    json_add_text(arena, line, "output", record->output);
    json_add_text(arena, line, "cwd", record->cwd);
    json_add_text(arena, line, "compiler", step->compiler.path);
    json_add_number(line, "exit", record->exit_code);
    json_add_number(line, "peak_memory_bytes", record->peak_memory);
    json_object_set_new(line, "waited_ms", json_real((double)record->waited_us / 1000));
    json_object_set_new(line, "remote", json_boolean(call_record->is_remote));
    json_add_text(arena, line, "remote_error", call_record->trouble ? call_record->trouble : "");
    json_object_set_new(line, "duration_ms", json_real((double)record->duration_us / 1000));
    json_object_set_new(line, "rules", json_list(arena, call_record->rules));
    json_add_text(arena, line, "fallback", call_record->fallback ? call_record->fallback : "");
    const char *text = json_finish(arena, line);
    /* One write, so that the lines of parallel calls never mix. */
    int fd = open(step->settings->of[SETTING_LOG].text,
                  O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
    if (fd >= 0)
        write_all(fd, text, strlen(text));
    close_fd(&fd);
}

static const char *explain(struct arena *arena, const struct call_record *call_record) {
    const struct bypass *bypass = &call_record->bypass;
    const char *why = call_record->why ? call_record->why : "";
    if (call_record->outcome == OUTCOME_BYPASS)
        why = bypass->subject
                  ? arena_format(arena, "%s (%s)", reason_text(bypass->reason), bypass->subject)
                  : reason_text(bypass->reason);
    if (call_record->outcome == OUTCOME_HIT)
        return why;
    if (call_record->is_remote)
        why = arena_concat(arena, why, "; ran remotely");
    else if (call_record->why_local)
        why = arena_format(arena, "%s; ran locally, since %s", why, call_record->why_local);
    return call_record->trouble ? arena_format(arena, "%s; remote: %s", why, call_record->trouble)
                                : why;
}

static unsigned extra_counters(const struct call_record *call_record) {
    enum counter remote =
        call_record->outcome == OUTCOME_HIT ? COUNTER_REMOTE_HITS : COUNTER_REMOTE_EXECUTIONS;
    return (call_record->rules.count ? 1U << COUNTER_MENDED : 0) |
           (call_record->fallback ? 1U << COUNTER_FALLBACKS : 0) |
           (call_record->is_remote ? 1U << remote : 0) |
           (call_record->is_verified ? 1U << COUNTER_VERIFIED : 0) |
           (call_record->is_mismatch ? 1U << COUNTER_MISMATCHES : 0) |
           (call_record->trouble ? 1U << COUNTER_REMOTE_ERRORS : 0);
}

void call_record_write(const struct step *step, const struct call_record *call_record,
                       uint64_t started_ns) {
    const struct argument *source = step->command.source;
    const char *output = step_output(step);
    int status = call_record->wait_status;
    struct record record = {
        .outcome = call_record->outcome,
        .reason = call_record->outcome == OUTCOME_BYPASS ? call_record->bypass.reason : REASON_NONE,
        .extra_counters = extra_counters(call_record),
        .time_ms = (uint64_t)(clock_wall_ns() / NS_PER_MS),
        .duration_us = (clock_steady_ns() - started_ns) / NS_PER_US,
        .entry = call_record->entry,
        .cwd = step->cwd ? step->cwd : "",
        .source = source ? source->value : "",
        .output = output ? output : "",
        .why = explain(step->arena, call_record),
        .exit_code = (uint64_t)(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status)),
        .peak_memory = call_record->peak_memory,
        .waited_us = call_record->waited_us,
        .rules = strvec_join(step->arena, call_record->rules, '\n'),
        .fallback = call_record->fallback,
        .culprit = call_record->outcome == OUTCOME_MISS ? call_record->culprit : NULL,
        .trouble = call_record->trouble,
        .trouble_kind = call_record->trouble_kind,
    };
    if (call_record->outcome == OUTCOME_HIT && call_record->compiler_us > record.duration_us)
        record.saved_us = call_record->compiler_us - record.duration_us;
    if (call_record->outcome != OUTCOME_HIT)
        folder_prepare(&step->store->folder);
    store_record(step->store, &record);
    if (*step->settings->of[SETTING_LOG].text)
        write_log(step, &record, call_record);
}
