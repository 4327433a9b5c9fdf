/* The observer for machines without seccomp: it asks the compiler what it reads.
 *
 * The preprocessed text and the programs that -### names go into the key, and the files that the
 * preprocessor lists become facts. That is exact only for a plain compile by a known compiler that
 * includes nothing through the assembler, so every other step is a bypass. */
#include "wrapper/observe/interface/observer.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/flag_files.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/observe/compiler/assembly.h"
#include "wrapper/step/preprocessor_check.h"
#include "wrapper/step/special_includes.h"

#include <fcntl.h>
#include <unistd.h>

enum { TEXT_LIMIT = 256 << 20 };

/* What has been learned about one step. */
struct state {
    struct step *step;
    struct bypass bypass;
    struct recorder *recorder;
    unsigned programs;
    struct digest preprocessed;
};

static bool refuse_as_not_plain(struct state *state, const char *subject) {
    return refuse(&state->bypass, REASON_NOT_PLAIN, subject);
}

static bool add_program(struct state *state, const char *name, struct strvec *words) {
    struct step *step = state->step;
    const char *path = strchr(name, '/') ? name : program_on_path(step->arena, name);
    unsigned traits = path ? program_traits(&step->store->memo, path) : 1U << PROGRAM_UNKNOWN;
    if (!program_is_known(traits) || program_has(traits, PROGRAM_MULTI_PASS))
        return refuse_as_not_plain(state, arena_concat(step->arena, "an unknown program, ", name));
    state->programs |= traits;
    record_ask(state->recorder, path, ASK_READ | ASK_RUN, true);
    strvec_push(step->arena, words, arena_concat(step->arena, FIELD_COMPILER, path));
    return true;
}

/* A line of -### output that starts with a space is a command. */
static bool add_command(struct state *state, const char *line, struct strvec *words) {
    struct step *step = state->step;
    struct strvec argv = {0};
    struct stat status;
    response_split(step->arena, bytes_of(line), &argv);
    if (!argv.count || *argv.items[0] == '(')
        return true;
    for (size_t i = 1; i < argv.count; i++) {
        const char *word = argv.items[i], *equals = strchr(word, '=');
        if (matches_any(word,
                        "-include-pch -fimplicit-module-maps -fmodules -fmodule-* -fprebuilt-*") &&
            !after_prefix(word, "-fmodule-name="))
            return refuse_as_not_plain(state, "a precompiled header or module");
        if (*word == '-' && equals && stat(equals + 1, &status) == 0 && S_ISREG(status.st_mode))
            record_ask(state->recorder, equals + 1, ASK_READ | ASK_VERBATIM, true);
    }
    return add_program(state, argv.items[0], words);
}

static const char *record_flag_file(void *context, const char *name, const char **path) {
    struct state *state = context;
    struct bytes text;
    *path = name;
    return strchr(name, '/') &&
                   S_ISREG(record_ask(state->recorder, name, ASK_READ | ASK_VERBATIM, true)) &&
                   read_file(state->step->arena, name, TEXT_LIMIT, &text)
               ? text.data
               : NULL;
}

/* gcc names every specs file that it reads. clang leaves out the files that others include. */
static bool add_flag_file(struct state *state, const char *line, struct strvec *words) {
    struct arena *arena = state->step->arena;
    struct flag_files files = {arena, record_flag_file, state, .words = {0}};
    const char *specs = after_prefix(line, "Reading specs from ");
    const char *configuration = after_prefix(line, "Configuration file: ");
    if (specs)
        record_ask(state->recorder, specs, ASK_READ | ASK_VERBATIM, true);
    else if (configuration)
        clang_config_read(&files, configuration, false);
    strvec_push(arena, words, arena_concat(arena, FIELD_COMPILER, line));
    return ((specs || configuration) && !files.is_unreadable) || refuse_as_not_plain(state, line);
}

static bool ask_for_programs(struct state *state, struct strvec *words) {
    const struct step *step = state->step;
    struct strvec arguments = WORDS(step->arena, "-###");
    struct capture capture;
    strvec_extend(step->arena, &arguments, step->command.expansion.words);
    bool done =
        ask_compiler(step, arguments, &capture) || refuse(&state->bypass, REASON_FAILURE, NULL);
    struct strvec lines =
        strvec_split(step->arena, capture_text(&capture, STREAM_ERR, TEXT_LIMIT).data, '\n');
    capture_release(&capture);
    for (size_t i = 0; done && i < lines.count; i++) {
        const char *line = lines.items[i];
        if (*line == ' ')
            done = add_command(state, line, words);
        else if (after_prefix(line, "Reading specs") || after_prefix(line, "Configuration file"))
            done = add_flag_file(state, line, words);
        else if (strstr(line, " version ") && !after_prefix(line, "COLLECT_"))
            strvec_push(step->arena, words, arena_concat(step->arena, FIELD_COMPILER, line));
    }
    return done;
}

/* `*listed` is the dependency file that came with it. */
static bool preprocess(struct state *state, struct digest *digest, struct bytes *listed) {
    const struct step *step = state->step;
    struct arena *arena = step->arena;
    const char *special = includes_special_file(step);
    if (special)
        return refuse_as_not_plain(state, special);
    const char *path = write_temporary(arena, bytes_of(""));
    if (!path)
        return refuse(&state->bypass, REASON_NO_RESOURCES, "no temporary file");
    struct strvec arguments = preprocessor_arguments(step, (struct strvec){0});
    bool is_integrated = program_has(state->programs, PROGRAM_INTEGRATED);
    strvec_push(arena, &arguments, is_integrated ? "-Qunused-arguments" : "-fpch-preprocess");
    ADD_WORDS(arena, &arguments, "-MD", "-MT", "x", "-MF", path);
    struct capture capture;
    bool done =
        (ask_compiler(step, arguments, &capture) && read_file(arena, path, TEXT_LIMIT, listed)) ||
        refuse(&state->bypass, REASON_FAILURE, NULL);
    unlink(path);
    struct bytes text = capture_text(&capture, STREAM_OUT, TEXT_LIMIT);
    struct bytes warnings = capture_text(&capture, STREAM_ERR, TEXT_LIMIT);
    capture_release(&capture);
    if (!done)
        return false;
    if (text.size == TEXT_LIMIT)
        return refuse(&state->bypass, REASON_TOO_LARGE, NULL);
    if (bytes_contain(text, "#pragma GCC pch_preprocess"))
        return refuse_as_not_plain(state, "a precompiled header");
    if (assembly_may_read_files(arena, text))
        return refuse_as_not_plain(state, "inline assembly that may read a file");
    *digest = digest_of(
        text, hash_of(warnings.data, warnings.size, hash_of(listed->data, listed->size, 0)));
    return true;
}

static bool add_listed_files(struct state *state, struct bytes listed, struct strvec *words) {
    const struct step *step = state->step;
    struct dependencies parsed;
    if (!dependencies_parse(state->step->arena, listed, &parsed))
        return refuse_as_not_plain(state, "a header with an unusual name");
    for (size_t i = 0; i < parsed.files.count; i++) {
        const char *path = parsed.files.items[i];
        if (path_below(path, "/dev") || path_below(path, "/proc") ||
            !S_ISREG(record_ask(state->recorder, path, ASK_READ, true)))
            return refuse_as_not_plain(state, path);
        /* So that `why` can name the header, rather than the preprocessed text. */
        struct content content;
        if (!is_system_path(path) && content_of(&step->store->memo, path, &content))
            strvec_push(step->arena, words, field_for_content(step->arena, path, content.outline));
    }
    return true;
}

static bool extend_key(struct state *state) {
    struct step *step = state->step;
    struct arena *arena = step->arena;
    struct strvec words = WORDS(arena, FIELD_OTHER "the compiler observer");
    struct bytes listed = {"", 0};
    state->recorder = recorder_new(arena, &step->store->memo, step->cwd, &state->bypass);
    if (!step_is_plain_compile(step) || !step->names.main || step->environment.preloads)
        return refuse_as_not_plain(state, step->opaque);
    if (!add_program(state, step->compiler.path, &words) || !ask_for_programs(state, &words) ||
        !preprocess(state, &state->preprocessed, &listed) ||
        !add_listed_files(state, listed, &words))
        return false;
    strvec_push(arena, &words,
                field_for_content(arena, "the preprocessed text", state->preprocessed));
    step_extend_key(step, words);
    return true;
}

static bool prepare(struct observed_run *run, struct step *step, struct bypass *bypass) {
    struct state *state = run->state = ARENA_NEW(run->arena, struct state, 1);
    state->step = step;
    return extend_key(state) || refuse(bypass, state->bypass.reason, state->bypass.subject);
}

static void run_plainly(struct observed_run *run, struct launch *launch, struct report *report) {
    const struct state *state = run->state;
    const char *paths[] = {run->step->names.dependencies, run->step->names.main};
    for (size_t i = 0; i < COUNT(paths); i++)
        if (paths[i])
            record_write(state->recorder, paths[i], O_WRONLY | O_CREAT | O_TRUNC, true);
    run_program(run->arena, launch, report);
}

/* The first preprocessor run and the compile read the same only if a second run does too. */
static bool sum_up(struct state *state, struct recording *recording) {
    struct digest again = {0};
    struct bytes listed = {"", 0};
    if (!preprocess(state, &again, &listed) || !recorder_finish(state->recorder, true, recording))
        return false;
    if (!digest_equal(again, state->preprocessed))
        return refuse(&state->bypass, REASON_INPUT_CHANGED, "the preprocessed text");
    /* Whether an unusual file was replaced or rewritten went unseen. */
    for (size_t i = 0; i < recording->effect_count; i++) {
        struct effect *effect = &recording->effects[i];
        if (!effect->suits_plain || effect->kind != EFFECT_WRITE)
            return refuse(&state->bypass, REASON_ODD_OUTPUT, effect->path);
        effect->before = 0;
    }
    return true;
}

static void finish(struct observed_run *run, struct report *report) {
    struct state *state = run->state;
    report->observations = (struct observations){.programs = state->programs, .partial = true};
    if (report->bypass.reason)
        return;
    if (!report_succeeded(report))
        refuse(&report->bypass, REASON_FAILURE, NULL);
    else if (!sum_up(state, &report->recording))
        report->bypass = state->bypass;
}

static bool works(const struct step *step, bool on_any_program) {
    (void)step;
    return !on_any_program;
}

const struct observer compiler_observer = {prepare, run_plainly, finish, works,
                                           .keys_inputs = true};
