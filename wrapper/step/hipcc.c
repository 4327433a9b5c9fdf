#include "wrapper/step/hipcc.h"

#include "cache/util/table.h"
#include "wrapper/args/gpu_dialect.h"
#include "wrapper/mentions/mentions.h"
#include "wrapper/step/fixed_words.h"

/* In most releases, a short script chooses between hipcc.pl and hipcc.bin. */
static bool is_real_hipcc(const struct fact *fact) {
    int fd = open_as_read(fact);
    bool is_real =
        fd >= 0 &&
        ((file_contains(fd, "HIPCC_USE_PERL_SCRIPT") &&
          file_contains(fd, "hipcc.bin not present")) ||
         (file_contains(fd, "HIPCC_COMPILE_FLAGS_APPEND") && file_contains(fd, "hipcc-cmd: ")));
    close_fd(&fd);
    return is_real;
}

static bool ran_only_hipcc(const struct step *step, const struct recording *recording) {
    struct strvec parts = WORDS(step->arena, "/bin/sh", "/bin/uname", "/usr/bin/uname");
    FOR_FACTS (fact, recording) {
        if (!fact_has_content(fact) || family_called(fact->path) != step_family(step) ||
            fact->kind != FACT_FILE)
            continue;
        if (!is_real_hipcc(fact))
            return false;
        strvec_push(step->arena, &parts, fact->path);
    }
    return harmless_covers(step, recording, parts);
}

/* It passes the variables with more flags to the shell as they are, and some arguments too. */
static bool shell_may_expand(const struct step *step) {
    struct strvec variables = step_variables(step);
    for (size_t i = 0; i < variables.count; i++)
        if (after_prefix(variables.items[i], "HIPCC_") && strpbrk(variables.items[i], "$`~"))
            return true;
    struct strvec words = step->command.typed;
    for (size_t i = 0; i < words.count; i++)
        if (*words.items[i] == '~' || strpbrk(words.items[i], "$`"))
            return true;
    return false;
}

static struct bytes spelling(struct arena *arena, const struct argument *argument) {
    return bytes_of(option_spell(arena, argument->option, argument->value));
}

/* The -x that it puts before a source is in its dialect already. */
static struct strvec added_words(const struct step *step, struct strvec given) {
    struct arena *arena = step->arena;
    struct command typed =
        command_parse_as(arena, &dialect_of_hipcc, fixed_words(step, step->command.typed));
    struct command started = command_parse_as(arena, &dialect_of_hipcc, given);
    struct table was_typed = {0};
    struct strvec added = {0};
    FOR_ARGUMENTS (argument, &typed)
        table_put(arena, &was_typed, spelling(arena, argument), arena);
    FOR_ARGUMENTS (argument, &started)
        if (!table_get(&was_typed, spelling(arena, argument)) &&
            !(argument->option->role == ROLE_LANGUAGE && matches_any(argument->value, "hip c")))
            command_spell(arena, &started, argument, &added);
    return added;
}

/* Some releases keep a compiler's version in a temporary file, to see whether it runs. That is all
 * that they ask the clock or a random number for. */
static void forget_version_files(const struct step *step, const struct finished_run *run,
                                 struct mentions *mentions) {
    struct recording *recording = &run->report->recording;
    const struct channel *messages = &run->capture->channels[STREAM_ERR];
    const char *start =
        path_join(step->arena, temporary_directory(), step_family(step)->litter_prefix);
    if (messages->size && file_contains(messages->copy, start))
        return;
    FOR_FACTS (fact, recording)
        if (fact->kind == FACT_ABSENT && after_prefix(fact->path, start))
            fact->asks = 0;
    drop_unasked(recording);
    mentions->hidden_inputs &= ~(1U << HIDDEN_CLOCK | 1U << HIDDEN_RANDOM | 1U << HIDDEN_PID);
}

bool hipcc_allow(const struct step *step, const struct finished_run *run,
                 struct constraints *constraints, struct strvec *added) {
    struct observations *observations = &run->report->observations;
    if (!step_family(step)->starts_clang || !step->command.is_for_gpus ||
        step->command.expansion.file_count || shell_may_expand(step))
        return false;
    struct mentions mentions = mentions_decode(step->arena, observations->mentions);
    struct strvec argv = mentions.last_command;
    if (mentions.command_count != 1 || !argv.count ||
        !program_has(program_traits(&step->store->memo, argv.items[0]), PROGRAM_INTEGRATED) ||
        !ran_only_hipcc(step, &run->report->recording))
        return false;
    *added = added_words(step, (struct strvec){argv.items + 1, argv.count - 1});
    forget_version_files(step, run, &mentions);
    observations->mentions = mentions_encode(&mentions);
    observations->programs &= ~(1U << PROGRAM_UNKNOWN);
    /* It asks whether files exist, and never how old they are. This comes before anything that
     * makes the time of a source count. */
    FOR_FACTS (fact, &run->report->recording)
        fact->asks &= ~(unsigned)ASK_TIME;
    constraints_add(constraints, step, CONTEXT_VARIABLES);
    return true;
}
