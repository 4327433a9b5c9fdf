#include "wrapper/step/ties.h"

#include "wrapper/step/harmless.h"
#include "wrapper/step/infer.h"

#include <stdlib.h>

enum { MOST_TIES = 16, LONGEST_SUBJECT = 512 };

struct tie ties_find(struct ties ties, enum tie_target target, const char *folder) {
    for (size_t i = 0; i < ties.count; i++) {
        const struct tie *tie = &ties.items[i];
        if (tie->target == target && (!*tie->folder || (folder && !strcmp(tie->folder, folder))))
            return *tie;
    }
    return (struct tie){target, TIE_NONE, "", ""};
}

void ties_add(struct arena *arena, struct ties *ties, struct tie tie) {
    if (!tie.cause || ties->count >= MOST_TIES || ties_find(*ties, tie.target, tie.folder).cause)
        return;
    tie.folder = tie.folder ? tie.folder : "";
    tie.subject = tie.subject ? abridge(arena, tie.subject, LONGEST_SUBJECT) : "";
    *ARENA_PUSH(arena, ties->items, ties->count) = tie;
}

void ties_blame_pins(const struct step *step, struct constraints *constraints, enum tie_cause cause,
                     const char *subject) {
    for (size_t i = 0; i < step->roots.count && constraints->ties.count < MOST_TIES; i++)
        if (constraints->root_flags[i] & ROOT_PINNED)
            ties_add(step->arena, &constraints->ties,
                     (struct tie){TIED_TO_FOLDER, cause, step->roots.items[i], subject});
}

static struct tie because(enum tie_cause cause, const char *subject) {
    return (struct tie){.cause = cause, .folder = "", .subject = subject ? subject : ""};
}

struct tie tie_of_opaque_step(const struct step *step) {
    const char *word = step->command.opaque;
    if (!step->opaque)
        return because(TIE_NONE, NULL);
    if (step_family(step)->has_own_syntax)
        return because(TIE_OWN_SYNTAX, step_family(step)->name);
    if (step->command.unknown)
        return because(TIE_UNKNOWN_FLAG, step->command.unknown);
    if (word && matches_any(word, "-flto -flto=*"))
        return because(TIE_LTO, NULL);
    if (word && matches_any(word, "*.h *.hh *.hpp *.hxx *.H *.cppm *.ixx *.pch *.pcm") &&
        *word != '-')
        return because(TIE_PRECOMPILED, step_output(step) ? step_output(step) : word);
    if (word)
        return because(*word == '-' ? TIE_OPAQUE_FLAG : TIE_OPAQUE_INPUT, word);
    return step->environment.opaque ? because(TIE_FLAG_VARIABLE, step->environment.opaque)
                                    : because(TIE_MANY_PATHS, NULL);
}

static bool is_unknown(const struct step *step, const char *program) {
    return program_has(program_traits(&step->store->memo, program), PROGRAM_UNKNOWN) &&
           !harmless_lists_program(step, program);
}

static bool is_among(struct strvec files, const char *path) {
    for (size_t i = 0; i < files.count; i++)
        if (same_file_at(files.items[i], path))
            return true;
    return false;
}

struct tie tie_of_unknown_program(const struct step *step, const struct recording *recording) {
    struct strvec programs = WORDS(step->arena, step->compiler.path), interpreters = {0};
    FOR_FACTS (fact, recording)
        if ((fact->asks & ASK_RUN) && fact_has_content(fact))
            strvec_push(step->arena, &programs, fact->path);
    /* A script is to blame for the tools that it runs, and a program for its loader. */
    for (size_t i = 0; i < programs.count; i++) {
        bool is_script = false;
        const char *interpreter = program_interpreter(step->arena, programs.items[i], &is_script);
        if ((is_script || !i) && is_unknown(step, programs.items[i]))
            return because(is_script ? TIE_SCRIPT : TIE_UNKNOWN_PROGRAM, programs.items[i]);
        if (interpreter && !strvec_has(interpreters, interpreter))
            strvec_push(step->arena, &interpreters, interpreter);
    }
    for (size_t i = 0; i < programs.count; i++)
        if (is_unknown(step, programs.items[i]) && !is_among(interpreters, programs.items[i]))
            return because(TIE_UNKNOWN_PROGRAM, programs.items[i]);
    return because(TIE_NONE, NULL);
}

static const char *file_read(const struct recording *recording, const char *names) {
    FOR_FACTS (fact, recording)
        if (fact_has_content(fact) && matches_any(path_name(fact->path), names))
            return fact->path;
    return NULL;
}

static struct tie of_unpredictable_run(const struct step *step, const struct finished_run *run) {
    const struct recording *recording = &run->report->recording;
    if (run_used(run, PROGRAM_UNKNOWN))
        return tie_of_unknown_program(step, recording);
    FOR_ARGUMENTS (argument, &step->command)
        if (argument->option->traits & TRAIT_SCRIPTED)
            return because(TIE_PLUGIN,
                           option_spell(step->arena, argument->option, argument->value));
    FOR_STRINGS (name, STRINGS("LD_PRELOAD", "LD_AUDIT", "DYLD_INSERT_LIBRARIES")) {
        const char *libraries = getenv(name);
        if (libraries && *libraries)
            return because(TIE_PRELOAD, name);
    }
    return because(TIE_NONE, NULL);
}

static struct tie of_precompiled_file(const struct step *step, const struct recording *recording) {
    static const char names[] = "*.gch *.pch *.pcm *.gcm";
    FOR_FACTS (fact, recording)
        if (fact_has_content(fact) &&
            (fact->content.kind == CONTENT_CLANG_AST || fact->content.kind == CONTENT_GCC_PCH))
            return because(TIE_PRECOMPILED, fact->path);
    const char *file = file_read(recording, names);
    for (size_t i = 0; !file && i < recording->effect_count; i++)
        if (matches_any(path_name(recording->effects[i].path), names))
            file = recording->effects[i].path;
    return because(TIE_PRECOMPILED, file ? file : step_output(step));
}

static struct tie of_spelling(const struct step *step, const struct finished_run *run) {
    const struct recording *recording = &run->report->recording;
    if (!report_succeeded(run->report))
        return because(TIE_FAILURE, NULL);
    for (size_t i = 0; step->names.main && i < recording->effect_count; i++)
        if (!recording->effects[i].role && !step_is_side_output(step, recording->effects[i].path))
            return because(TIE_EXTRA_OUTPUT, recording->effects[i].path);
    return because(run->capture->channels[STREAM_ERR].size ? TIE_COMMAND_MESSAGE : TIE_NONE, NULL);
}

static struct tie of_times(const struct step *step, const struct finished_run *run,
                           bool precompiled) {
    const struct recording *recording = &run->report->recording;
    bool has_time = false;
    FOR_FACTS (fact, recording) {
        if (fact->content.marks & MARK_DATES)
            return because(TIE_DATE_PRAGMA, fact->path);
        has_time |= (fact->asks & ASK_TIME) != 0;
    }
    if (has_time && run->report->observations.clock_readers)
        return because(TIE_SOURCE_DATE, NULL);
    return has_time && precompiled ? of_precompiled_file(step, recording) : because(TIE_NONE, NULL);
}

static void blame(const struct step *step, struct constraints *constraints, enum tie_target target,
                  struct tie tie) {
    tie.target = target;
    ties_add(step->arena, &constraints->ties, tie);
}

void ties_blame_run(const struct step *step, const struct finished_run *run, struct verdict verdict,
                    struct constraints *constraints) {
    struct tie hidden = because(TIE_NONE, NULL);
    if (!verdict.predictable)
        hidden = of_unpredictable_run(step, run);
    else if (run_used(run, PROGRAM_MULTI_PASS) && !step->command.is_for_gpus)
        hidden = because(TIE_OWN_SYNTAX, path_name(step->compiler.path));
    blame(step, constraints, TIED_TO_ENVIRONMENT, hidden);
    /* Otherwise it is such a flag that loaded the unknown code. */
    if (constraints->context & (1U << CONTEXT_ENVIRONMENT))
        blame(step, constraints, TIED_TO_ENVIRONMENT, tie_of_opaque_step(step));
    if (verdict.stays) {
        struct tie tie = hidden.cause ? hidden : tie_of_opaque_step(step);
        if (!tie.cause && verdict.predictable && step_has(step, TRAIT_OPENMP))
            tie = because(TIE_OPENMP, NULL);
        if (!step->fixed)
            blame(step, constraints, TIED_TO_FOLDER, tie);
        blame(step, constraints, TIED_TO_SPELLING, tie);
    }
    if (verdict.has_unit_id && !step->fixed)
        blame(step, constraints, TIED_TO_FOLDER, because(TIE_UNIT_ID, NULL));
    if (verdict.has_unit_id)
        blame(step, constraints, TIED_TO_SPELLING, because(TIE_UNIT_ID, NULL));
    if (verdict.precompiled && !step->fixed)
        blame(step, constraints, TIED_TO_FOLDER,
              of_precompiled_file(step, &run->report->recording));
    if (constraints_fix_spelling(constraints))
        blame(step, constraints, TIED_TO_SPELLING, of_spelling(step, run));
    blame(step, constraints, TIED_TO_TIMES, of_times(step, run, verdict.precompiled));
}

void put_ties(struct buffer *buffer, struct ties ties) {
    put_number(buffer, ties.count);
    for (size_t i = 0; i < ties.count; i++) {
        put_number(buffer, ties.items[i].target);
        put_number(buffer, ties.items[i].cause);
        put_string(buffer, ties.items[i].folder);
        put_string(buffer, ties.items[i].subject);
    }
}

struct ties get_ties(struct arena *arena, struct reader *reader) {
    struct ties ties = {0};
    for (size_t left = get_count(reader); left && !reader->failed; left--) {
        uint64_t target = get_number(reader), cause = get_number(reader);
        const char *folder = get_string(reader), *subject = get_string(reader);
        if (target <= TIED_TO_TIMES && cause < TIE_CAUSE_COUNT && ties.count < MOST_TIES)
            *ARENA_PUSH(arena, ties.items, ties.count) =
                (struct tie){(enum tie_target)target, (enum tie_cause)cause, folder, subject};
    }
    return ties;
}
