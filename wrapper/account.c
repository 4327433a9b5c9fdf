#include "wrapper/account.h"

#include "cache/util/clock.h"
#include "cache/util/files.h"
#include "wrapper/json.h"

#include <fcntl.h>
#include <sys/wait.h>

const char *outcome_name(enum outcome outcome) {
    return outcome == OUTCOME_HIT ? "hit" : outcome == OUTCOME_MISS ? "miss" : "bypass";
}

static void write_log(const struct step *step, const struct record *record,
                      const struct account *account) {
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
    json_object_set_new(line, "remote", json_boolean(account->is_remote));
    json_add_text(arena, line, "remote_error", account->trouble ? account->trouble : "");
    json_object_set_new(line, "duration_ms", json_real((double)record->duration_us / 1000));
    json_object_set_new(line, "rules", json_list(arena, account->rules));
    json_add_text(arena, line, "fallback", account->fallback ? account->fallback : "");
    const char *text = json_finish(arena, line);
    /* One write, so that the lines of parallel calls never mix. */
    int fd = open(step->settings->of[SETTING_LOG].text,
                  O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
    if (fd >= 0)
        write_all(fd, text, strlen(text));
    close_fd(&fd);
}

static const char *explain(struct arena *arena, const struct account *account) {
    const struct refusal *refusal = &account->refusal;
    const char *why = account->why ? account->why : "";
    if (account->outcome == OUTCOME_BYPASS)
        why = refusal->subject
                  ? arena_format(arena, "%s (%s)", reason_text(refusal->reason), refusal->subject)
                  : reason_text(refusal->reason);
    if (account->outcome == OUTCOME_HIT)
        return why;
    if (account->is_remote)
        why = arena_concat(arena, why, "; ran remotely");
    else if (account->why_local)
        why = arena_format(arena, "%s; ran locally, since %s", why, account->why_local);
    return account->trouble ? arena_format(arena, "%s; remote: %s", why, account->trouble) : why;
}

static unsigned extra_counters(const struct account *account) {
    enum counter remote =
        account->outcome == OUTCOME_HIT ? COUNTER_REMOTE_HITS : COUNTER_REMOTE_EXECUTIONS;
    return (account->rules.count ? 1U << COUNTER_MENDED : 0) |
           (account->fallback ? 1U << COUNTER_FALLBACKS : 0) |
           (account->is_remote ? 1U << remote : 0) |
           (account->is_verified ? 1U << COUNTER_VERIFIED : 0) |
           (account->is_mismatch ? 1U << COUNTER_MISMATCHES : 0) |
           (account->trouble ? 1U << COUNTER_REMOTE_ERRORS : 0);
}

void account_for(const struct step *step, const struct account *account, uint64_t started_ns) {
    const struct argument *source = step->command.source;
    const char *output = step_output(step);
    int status = account->wait_status;
    struct record record = {
        .outcome = account->outcome,
        .reason = account->outcome == OUTCOME_BYPASS ? account->refusal.reason : REASON_NONE,
        .extra_counters = extra_counters(account),
        .time_ms = (uint64_t)(clock_wall_ns() / NS_PER_MS),
        .duration_us = (clock_steady_ns() - started_ns) / NS_PER_US,
        .entry = account->entry,
        .cwd = step->cwd ? step->cwd : "",
        .source = source ? source->value : "",
        .output = output ? output : "",
        .why = explain(step->arena, account),
        .exit_code = (uint64_t)(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status)),
        .peak_memory = account->peak_memory,
        .waited_us = account->waited_us,
        .rules = strvec_join(step->arena, account->rules, '\n'),
        .fallback = account->fallback,
        .culprit = account->outcome == OUTCOME_MISS ? account->culprit : NULL,
        .trouble = account->trouble,
    };
    if (account->outcome == OUTCOME_HIT && account->compiler_us > record.duration_us)
        record.saved_us = account->compiler_us - record.duration_us;
    if (account->outcome != OUTCOME_HIT)
        folder_prepare(&step->store->folder);
    store_record(step->store, &record);
    if (*step->settings->of[SETTING_LOG].text)
        write_log(step, &record, account);
}
