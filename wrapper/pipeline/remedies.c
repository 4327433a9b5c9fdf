#include "wrapper/pipeline/remedies.h"

#include "wrapper/pipeline/fallback.h"
#include "wrapper/print/message.h"
#include "wrapper/remedy/errors.h"
#include "wrapper/remedy/harm.h"
#include "wrapper/remedy/record.h"
#include "wrapper/step/probe.h"
#include "wrapper/step/scripted.h"

#include <unistd.h>

static unsigned kinds_allowed(const struct attempt *attempt) {
    return remedy_kinds(attempt->step.settings, (unsigned)attempt_setting(attempt, SETTING_MEND));
}

/* As probe_sign. */
static const char *sign_of_probe(const struct attempt *attempt) {
    return probe_of(&attempt->step) ? "" : probe_sign(&attempt->step, ALTER_BY_REMEDY, true);
}

static bool has_given_errors(const struct attempt *attempt) {
    enum failure failure = fallback_classify(attempt);
    return !attempt->interrupted && (failure == FAILURE_ORDINARY || failure == FAILURE_UNCLEAR);
}

static struct errors errors_of(const struct attempt *attempt) {
    return errors_read(attempt->step.arena, attempt_diagnostics(attempt));
}

static struct attempt *attempt_with(struct attempt *first, struct remedy remedy) {
    first->call->remedy = remedy;
    attempt_rewind_stdin(first);
    return attempt_new(first->call,
                       (struct fallback_choice){.keeps_paths = first->choice.keeps_paths}, false);
}

/* Whether the remedy is one to do without. If so, there may be a note on why. */
static bool refuses(struct rounds *rounds, struct remedy remedy) {
    const struct step *step = &rounds->latest->step;
    struct errors said = rounds->latest_errors;
    bool is_c23 = remedy.edits[remedy.count - 1].kind == REMEDY_C23;
    const char *sign = rounds->count ? NULL : sign_of_probe(rounds->first), *why;
    if (sign && !*sign)
        return true;
    if (sign)
        why = arena_format(step->arena, "this may be a probe, since it is small and %s", sign);
    else
        why = is_c23 ? harm_in_mixed_standards(step) : harm_in_messages(step, remedy, said);
    /* Any error at all is worth a try as C17. */
    if (why && (!is_c23 || remedy_if_plain(step, said, 1U << REMEDY_C23).count))
        rounds->refusal = arena_format(step->arena, "did not %s: %s",
                                       remedy_describe(step->arena, remedy, TENSE_ADVICE), why);
    return why;
}

struct attempt *remedies_next(struct rounds *rounds) {
    struct attempt *first = rounds->first, *latest = rounds->latest;
    struct remedy remedy = first->call->remedy;
    if (attempt_setting(first, SETTING_MEND) == MEND_OFF)
        return NULL;
    rounds->latest_errors = errors_of(latest);
    if (latest == first)
        rounds->first_errors = rounds->latest_errors;
    if (rounds->count == MOST_REMEDY_ROUNDS || !has_given_errors(latest) ||
        !attempt_is_repeatable(latest) ||
        !remedy_extend(&remedy, &latest->step, rounds->latest_errors, kinds_allowed(first)) ||
        refuses(rounds, remedy))
        return NULL;
    rounds->count++;
    return attempt_with(first, remedy);
}

/* Takes back an attempt that has succeeded, so that make does not find its output up to date. */
static void discard(struct attempt *attempt) {
    const char *output = step_output(&attempt->step);
    struct stat status;
    if (output && strcmp(output, "-") != 0 && lstat(output, &status) == 0 &&
        S_ISREG(status.st_mode))
        unlink(output);
    attempt->call->settled = false;
}

/* Shows what the attempt with the remedy printed, and says what was done. */
static void announce(const struct attempt *first, struct attempt *winner) {
    struct arena *arena = first->step.arena;
    struct remedy remedy = first->call->remedy;
    unsigned kinds = remedy_kinds_in(remedy);
    winner->capture.withheld = false;
    capture_forward(&winner->capture);
    if (winner->capture.write_failed && !winner->record.wait_status) {
        say(arena, "cannot write what %s printed", winner->step.compiler.name);
        winner->record.wait_status = exit_status(1);
    }
    if (winner->record.wait_status)
        return;
    for (int kind = 0; kind < REMEDY_KIND_COUNT; kind++)
        if (kinds & 1U << kind)
            strvec_push(arena, &winner->record.rules, remedy_name(kind));
    winner->record.fallback = arena_format(
        arena, "%s failed on %s; %s%s", path_name(first->step.compiler.name),
        attempt_subject(first), remedy_describe(arena, remedy, TENSE_DONE),
        kinds & ~remedy_kinds(first->step.settings, MEND_ON) ? " (mend = relaxed)" : "");
    say(arena, "%s%s", winner->record.fallback,
        first->capture.channels[STREAM_ERR].forwarded ? "; ignore the errors above" : "");
}

/* A script may fail for a reason that no file shows. */
static void remember(const struct rounds *rounds) {
    const struct attempt *first = rounds->first, *winner = rounds->latest;
    struct remedy remedy = first->call->remedy;
    if (!first->lookup || winner->record.outcome == OUTCOME_BYPASS || winner->choice.compiler ||
        winner->choice.rule || step_may_run_scripts(&first->step))
        return;
    if (first->record.outcome != OUTCOME_HIT &&
        remedy_shows_its_need(&winner->step, remedy, rounds->latest_errors))
        remedy_remember_for_any_input(&first->step, remedy);
    else if (first->record.outcome == OUTCOME_BYPASS)
        remedy_remember(&first->step, rounds->first_errors, &winner->step, remedy);
}

struct attempt *remedies_end(struct rounds *rounds) {
    struct attempt *first = rounds->first, *latest = rounds->latest;
    struct arena *arena = first->step.arena;
    struct remedy remedy = first->call->remedy;
    if (latest == first || (latest->record.wait_status && !latest->interrupted))
        return first;
    /* The failed run may have stopped before it came to this. */
    const char *harm = harm_in_messages(&latest->step, remedy, rounds->latest_errors);
    if (harm && !latest->interrupted) {
        discard(latest);
        rounds->refusal = arena_format(arena, "did not %s: %s",
                                       remedy_describe(arena, remedy, TENSE_ADVICE), harm);
        return first;
    }
    announce(first, latest);
    first->call->wait_status = latest->record.wait_status;
    first->call->settled = true;
    if (!latest->record.wait_status)
        remember(rounds);
    return latest;
}

static const char *first_error(struct errors errors) {
    return errors.count ? errors.items->line : "";
}

/* Its wording may differ with the remedy, so it is known by its place. */
static bool keeps_first_error(const struct rounds *rounds) {
    struct errors errors = rounds->latest_errors;
    const char *line = first_error(rounds->first_errors), *end = strstr(line, "error");
    for (size_t i = 0; end && i < errors.count; i++)
        if (!strncmp(errors.items[i].line, line,
                     errors.items[i].file ? (size_t)(end - line) : SIZE_MAX))
            return true;
    return false;
}

/* The errors that are shown are the bare compiler's, and may not be the ones to fix. */
static const char *note_on_rest(const struct rounds *rounds) {
    struct arena *arena = rounds->first->step.arena;
    struct remedy remedy = rounds->first->call->remedy;
    struct bytes said = attempt_diagnostics(rounds->latest);
    for (size_t i = 0; i < remedy.count; i++) {
        const char *flag = remedy.edits[i].to;
        if (remedy.edits[i].kind == REMEDY_LIBRARY &&
            (bytes_contain(said, arena_concat(arena, "find ", flag)) ||
             bytes_contain(said, arena_concat(arena, "library ", flag)) ||
             bytes_contain(said, arena_concat(arena, "library not found: ", flag + 2))))
            return arena_format(
                arena, "%s should have those symbols, but is not installed for this target", flag);
    }
    const char *left = first_error(rounds->latest_errors);
    if (remedy_kinds_in(remedy) == 1U << REMEDY_LIBRARY || !*left || keeps_first_error(rounds))
        return NULL;
    return arena_format(arena, "mend = relaxed %s, which left this: %s",
                        remedy_describe(arena, remedy, TENSE_DONE), left);
}

const char *remedies_note(const struct rounds *rounds) {
    const struct attempt *first = rounds->first;
    struct arena *arena = first->step.arena;
    if (rounds->refusal)
        return rounds->refusal;
    if (rounds->count)
        return note_on_rest(rounds);
    uint64_t mode = attempt_setting(first, SETTING_MEND);
    if (mode == MEND_OFF || !has_given_errors(first))
        return NULL;
    struct errors said = rounds->first_errors;
    struct remedy remedy =
        remedy_if_plain(&first->step, said, remedy_kinds(first->step.settings, MEND_RELAXED));
    if (!remedy.count || sign_of_probe(first) || harm_in_messages(&first->step, remedy, said))
        return NULL;
    return arena_format(arena, "%s; %s%s", remedy_cause(remedy.edits->kind),
                        remedy_describe(arena, remedy, TENSE_ADVICE),
                        mode == MEND_RELAXED ? ""
                                             : ", or set mend = relaxed (CCSHIM_MEND=relaxed); "
                                               "`ccshim suggest` prints a rule");
}

struct attempt *remedies_recall(struct attempt *first) {
    uint64_t mode = attempt_setting(first, SETTING_CACHE);
    unsigned kinds = kinds_allowed(first);
    if (first->step.command.mode != MODE_LINK)
        kinds &= ~(1U << REMEDY_LIBRARY);
    if (!kinds || first->call->remedy.count || first->step.fixed || mode == CACHE_REFRESH ||
        mode == CACHE_VERIFY)
        return NULL;
    struct remedy remedy = remedy_recall(&first->step, kinds);
    if (!remedy.count || sign_of_probe(first))
        return NULL;
    return attempt_with(first, remedy);
}

bool remedies_accept_recalled(const struct attempt *first, struct attempt *recalled) {
    const struct step *step = &recalled->step;
    struct remedy remedy = first->call->remedy;
    bool has_worked = !recalled->record.wait_status;
    struct errors said = has_worked && remedy.is_guess ? errors_of(recalled) : (struct errors){0};
    if (recalled->interrupted ||
        (has_worked && (!remedy.is_guess || (remedy_shows_its_need(step, remedy, said) &&
                                             !harm_in_messages(step, remedy, said))))) {
        announce(first, recalled);
        return true;
    }
    if (has_worked) {
        discard(recalled);
        remedy_remember_for_any_input(&first->step, (struct remedy){0});
    }
    first->call->remedy = (struct remedy){0};
    attempt_rewind_stdin(first);
    return false;
}
