/* suggest: runs the last failed step again, with its outputs elsewhere, until a rule mends it. */
#include "wrapper/cli/cli.h"

#include "wrapper/pipeline/fallback.h"
#include "wrapper/pipeline/pipeline.h"
#include "wrapper/print/message.h"
#include "wrapper/process/signals.h"
#include "wrapper/remedy/errors.h"
#include "wrapper/remedy/harm.h"
#include "wrapper/remedy/last_failure.h"
#include "wrapper/remedy/redirect.h"
#include "wrapper/remedy/suggestion.h"
#include "wrapper/step/places.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct trials {
    struct arena *arena;
    struct settings settings;
    struct call call;
    const char *subject;
    const char *harm; /* Why the remedy that was found is not suggested, or NULL. */
    bool mend_is_off;
    int interrupted_by;
};

/* For a sandbox of Bazel's, which is gone, the execution root has every input of the latest build.
 */
static const char *folder_to_try_in(struct arena *arena, const char *cwd) {
    const char *sandbox, *base = places_output_base(arena, cwd, &sandbox);
    return base && sandbox ? arena_format(arena, "%s/execroot/%s", base, path_name(cwd)) : cwd;
}

/* Takes on the folder, variables and settings of the step. Returns NULL, or why it cannot. */
static const char *enter_step(const struct cli *cli, const struct last_failure *failure,
                              struct trials *trials) {
    struct arena *arena = cli->arena;
    struct call *call = &trials->call;
    const char *cwd = folder_to_try_in(arena, failure->cwd);
    if (chdir(cwd) != 0)
        return arena_format(arena,
                            "the last failed step ran in %s, which %s; build again, and then ask",
                            cwd, errno == ENOENT ? "is gone" : "cannot be entered");
    if (access(failure->compiler.path, X_OK) != 0)
        return arena_format(arena, "the last failed step ran %s, which is gone",
                            failure->compiler.path);
    *call = *cli->call;
    call->step.cwd = cwd;
    call->step.compiler = failure->compiler;
    call->step.side = failure->side;
    call->step.needs_response_file = failure->needs_response_file;
    call->step.command = step_parse(&call->step, failure->arguments);
    last_failure_set_variables(&call->step, failure);

    struct setting *of = trials->settings.of;
    settings_load(arena, &trials->settings, failure->compiler.found_by, cwd);
    call->step.settings = &trials->settings;
    call->rules = rules_of_user(arena, &trials->settings);
    trials->mend_is_off = of[SETTING_MEND].number == MEND_OFF;
    of[SETTING_MEND].number = MEND_ON;
    of[SETTING_CACHE].number = CACHE_OFF;
    return NULL;
}

static struct attempt *run_with(struct trials *trials, struct rules rules, struct remedy remedy) {
    struct call *call = ARENA_NEW(trials->arena, struct call, 1);
    *call = trials->call;
    call->rules = rules;
    call->remedy = remedy;
    struct attempt *attempt =
        attempt_new(call, (struct fallback_choice){.keeps_paths = true}, true);
    attempt->capture.withheld = true;
    pipeline_attempt(attempt);
    trials->interrupted_by = attempt->report.interrupted_by;
    return attempt;
}

/* The very text is read as a settings file would be, so what is printed is what was tried. */
static bool rule_works(struct trials *trials, const char *text) {
    struct arena *arena = trials->arena;
    struct settings settings = trials->settings;
    struct ini_file file = ini_read(arena, path_join(arena, trials->call.step.cwd, ".ccshim.conf"),
                                    bytes_of(text), &settings.problems);
    settings.files = &file;
    settings.file_count = 1;
    struct rules pasted = rules_of_user(arena, &settings), rules = {0};
    if (!pasted.count || trials->interrupted_by)
        return false;
    for (size_t i = 0; i < trials->call.rules.count; i++)
        *ARENA_PUSH(arena, rules.items, rules.count) = trials->call.rules.items[i];
    for (size_t i = 0; i < pasted.count; i++)
        *ARENA_PUSH(arena, rules.items, rules.count) = pasted.items[i];
    return !run_with(trials, rules, (struct remedy){0})->record.wait_status;
}

static struct errors errors_of(const struct attempt *attempt) {
    return errors_read(attempt->step.arena, attempt_diagnostics(attempt));
}

/* Returns the rule, or NULL. `*errors` are those of the last attempt that failed. */
static const char *find_rule(struct trials *trials, const struct attempt *latest,
                             struct errors *errors) {
    struct rules own = trials->call.rules;
    const struct step *step = &latest->step;
    struct remedy remedy = {0};
    if (fallback_classify(latest) == FAILURE_CRASH) {
        struct strvec texts = suggestions_for_crash(step, own);
        for (size_t i = 0; i < texts.count; i++)
            if (rule_works(trials, texts.items[i]))
                return texts.items[i];
        return NULL;
    }
    for (int round = 0; round < MOST_REMEDY_ROUNDS && !trials->interrupted_by; round++) {
        if (!remedy_extend(&remedy, &latest->step, *errors, ALL_REMEDIES))
            break;
        struct attempt *attempt = run_with(trials, own, remedy);
        struct errors left = errors_of(attempt);
        if ((trials->harm = harm_in_messages(step, remedy, *errors)) ||
            (trials->harm = harm_in_messages(step, remedy, left)))
            break;
        if (!attempt->record.wait_status) {
            const char *text = suggestion_for_remedy(step, own, remedy);
            return rule_works(trials, text) ? text : NULL;
        }
        latest = attempt;
        *errors = left;
    }
    return NULL;
}

static const char *describe_failure(struct errors errors) {
    for (size_t i = 0; !errors.count && i < errors.lines.count; i++)
        if (*errors.lines.items[i] && !has_suffix(errors.lines.items[i], ":"))
            return errors.lines.items[i];
    return errors.count ? errors.items->line : "it fails with no message";
}

static int search_and_print(struct trials *trials) {
    struct arena *arena = trials->arena;
    struct attempt *latest = run_with(trials, trials->call.rules, (struct remedy){0});
    if (!latest->record.wait_status) {
        say(arena, "%s works when it is tried again%s, so it needs no rule", trials->subject,
            trials->mend_is_off ? " with mend = on" : "");
        return 1;
    }
    struct errors errors = errors_of(latest);
    const char *rule = trials->interrupted_by ? NULL : find_rule(trials, latest, &errors);
    if (!rule && !trials->interrupted_by)
        say(arena, "found no rule that mends %s: %s", trials->subject,
            trials->harm ? trials->harm : describe_failure(errors));
    if (!rule)
        return 1;
    /* The file that this is appended to may not end with a newline. */
    printf(
        "\n# Tried: with this rule, %s succeeds.\n# Paste it at the end of a settings file, such "
        "as .ccshim.conf in the project%s.\n%s",
        printable(arena, trials->subject), trials->mend_is_off ? ", and set mend = on" : "", rule);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    (void)remove(path);
    return 0;
}

int cli_suggest(const struct cli *cli, struct strvec arguments) {
    enum { OPEN_FOLDERS = 8 };
    struct arena *arena = cli->arena;
    struct trials *trials = ARENA_NEW(arena, struct trials, 1);
    struct last_failure failure;
    const struct step *step = &trials->call.step;
    (void)arguments;
    trials->arena = arena;
    const char *problem = last_failure_read(&cli->store->folder, &failure);
    if (problem || (problem = enter_step(cli, &failure, trials))) {
        say(arena, "%s", problem);
        return 1;
    }
    trials->subject = arena_format(arena, "%s on %s", path_name(step->compiler.name),
                                   attempt_subject(&(struct attempt){.step = *step}));
    char *folder = arena_concat(arena, temporary_directory(), "/ccshim-XXXXXX");
    if (!mkdtemp(folder)) {
        say(arena, "cannot make a folder in %s: %s", temporary_directory(), strerror(errno));
        return 1;
    }
    problem = redirect_outputs(step, folder, &trials->call.arguments);
    if (problem)
        say(arena, "%s cannot be tried apart from its build, since %s", trials->subject, problem);
    int status = problem ? 1 : search_and_print(trials);
    nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    return trials->interrupted_by ? signals_mirror(trials->interrupted_by) : status;
}
