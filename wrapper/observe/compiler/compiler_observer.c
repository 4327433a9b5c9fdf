#include "wrapper/observe/compiler/compiler_observer.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/observe/compiler/assembly.h"
#include "wrapper/step/preprocessor_check.h"
#include "wrapper/step/roots.h"
#include "wrapper/step/special_includes.h"

#include <fcntl.h>
#include <unistd.h>

enum { TEXT_LIMIT = 256 << 20 };

static bool refuse_as_not_plain(struct compiler_observer *compiler_observer, const char *subject) {
    return refuse(&compiler_observer->bypass, REASON_NOT_PLAIN, subject);
}

static bool is_clang(const struct compiler_observer *compiler_observer) {
    return compiler_observer->programs & (1U << PROGRAM_INTEGRATED);
}

static bool add_program(struct compiler_observer *compiler_observer, const char *name,
                        struct strvec *words) {
    struct step *step = compiler_observer->step;
    const char *path = strchr(name, '/')
                           ? name
                           : program_search(step->arena, name, program_search_path(), NULL, NULL);
    unsigned kind = path ? program_traits(&step->store->memo, path) : 1U << PROGRAM_UNKNOWN;
    if (!program_is_known(kind) || program_has(kind, PROGRAM_MULTI_PASS))
        return refuse_as_not_plain(compiler_observer,
                                   arena_concat(step->arena, "an unknown program, ", name));
    compiler_observer->programs |= kind;
    record_ask(compiler_observer->recorder, path, ASK_READ | ASK_RUN, true);
    strvec_push(step->arena, words, arena_concat(step->arena, FIELD_COMPILER, path));
    return true;
}

/* A line of -### output that starts with a space is a command. */
static bool add_command(struct compiler_observer *compiler_observer, const char *line,
                        struct strvec *words) {
    struct step *step = compiler_observer->step;
    struct strvec argv = {0};
    struct stat status;
    response_split(step->arena, bytes_of(line), &argv);
    if (!argv.count || *argv.items[0] == '(')
        return true;
    for (size_t i = 1; i < argv.count; i++) {
        const char *word = argv.items[i], *equals = strchr(word, '=');
        if (matches_any(word, "-include-pch -fmodules -fmodule-*"))
            return refuse_as_not_plain(compiler_observer, "a precompiled header or module");
        if (*word == '-' && equals && stat(equals + 1, &status) == 0 && S_ISREG(status.st_mode))
            record_ask(compiler_observer->recorder, equals + 1, ASK_READ | ASK_VERBATIM, true);
    }
    return add_program(compiler_observer, argv.items[0], words);
}

static bool ask_for_programs(struct compiler_observer *compiler_observer, struct strvec *words) {
    const struct step *step = compiler_observer->step;
    struct strvec arguments = strvec_of(step->arena, (const char *[]){"-###", NULL});
    struct capture capture;
    strvec_extend(step->arena, &arguments, step->command.expansion.words);
    bool done = ask_compiler(step, arguments, &capture) ||
                refuse(&compiler_observer->bypass, REASON_FAILURE, NULL);
    struct strvec lines =
        strvec_split(step->arena, capture_text(&capture, STREAM_ERR, TEXT_LIMIT).data, '\n');
    capture_release(&capture);
    for (size_t i = 0; done && i < lines.count; i++) {
        const char *line = lines.items[i];
        if (*line == ' ')
            done = add_command(compiler_observer, line, words);
        else if (after_prefix(line, "Reading specs") || after_prefix(line, "Configuration file"))
            done = refuse_as_not_plain(compiler_observer, line);
        else if (strstr(line, " version ") && !after_prefix(line, "COLLECT_"))
            strvec_push(step->arena, words, arena_concat(step->arena, FIELD_COMPILER, line));
    }
    return done;
}

/* `*listed` is the dependency file that came with it. */
static bool preprocess(struct compiler_observer *compiler_observer, struct digest *digest,
                       struct bytes *listed) {
    const struct step *step = compiler_observer->step;
    struct arena *arena = step->arena;
    const char *special = includes_special_file(step);
    if (special)
        return refuse_as_not_plain(compiler_observer, special);
    const char *path = write_temporary(arena, bytes_of(""));
    if (!path)
        return refuse(&compiler_observer->bypass, REASON_NO_RESOURCES, "no temporary file");
    struct strvec arguments = preprocessor_arguments(step, (struct strvec){0});
    const char *extra[] = {is_clang(compiler_observer) ? "-Qunused-arguments" : "-fpch-preprocess",
                           "-MD",
                           "-MT",
                           "x",
                           "-MF",
                           path,
                           NULL};
    strvec_extend(arena, &arguments, strvec_of(arena, extra));
    struct capture capture;
    bool done =
        (ask_compiler(step, arguments, &capture) && read_file(arena, path, TEXT_LIMIT, listed)) ||
        refuse(&compiler_observer->bypass, REASON_FAILURE, NULL);
    unlink(path);
    struct bytes text = capture_text(&capture, STREAM_OUT, TEXT_LIMIT);
    struct bytes warnings = capture_text(&capture, STREAM_ERR, TEXT_LIMIT);
    capture_release(&capture);
    if (!done)
        return false;
    if (text.size == TEXT_LIMIT)
        return refuse(&compiler_observer->bypass, REASON_TOO_LARGE, NULL);
    if (bytes_contain(text, "#pragma GCC pch_preprocess"))
        return refuse_as_not_plain(compiler_observer, "a precompiled header");
    if (assembly_may_read_files(arena, text))
        return refuse_as_not_plain(compiler_observer, "inline assembly that may read a file");
    *digest = digest_of(
        text, hash_of(warnings.data, warnings.size, hash_of(listed->data, listed->size, 0)));
    return true;
}

static bool add_listed_files(struct compiler_observer *compiler_observer, struct bytes listed,
                             struct strvec *words) {
    const struct step *step = compiler_observer->step;
    struct dependencies parsed;
    if (!dependencies_parse(compiler_observer->step->arena, listed, &parsed))
        return refuse_as_not_plain(compiler_observer, "a header with an unusual name");
    for (size_t i = 0; i < parsed.files.count; i++) {
        const char *path = parsed.files.items[i];
        if (path_below(path, "/dev") || path_below(path, "/proc") ||
            !S_ISREG(record_ask(compiler_observer->recorder, path, ASK_READ, true)))
            return refuse_as_not_plain(compiler_observer, path);
        /* So that `why` can name the header, rather than the preprocessed text. */
        struct content content;
        if (!is_system_path(path) && content_of(&step->store->memo, path, &content))
            strvec_push(step->arena, words, field_for_content(step->arena, path, content.outline));
    }
    return true;
}

bool compiler_observer_begin(struct compiler_observer *compiler_observer, struct step *step) {
    struct arena *arena = step->arena;
    struct strvec words =
        strvec_of(arena, (const char *[]){FIELD_OTHER "the compiler observer", NULL});
    struct bytes listed = {"", 0};
    *compiler_observer = (struct compiler_observer){.step = step};
    compiler_observer->recorder =
        recorder_new(arena, &step->store->memo, step->cwd, &compiler_observer->bypass);
    if (!step_is_plain_compile(step) || !step->names.main || step->environment.preloads)
        return refuse_as_not_plain(compiler_observer, step->opaque);
    if (!add_program(compiler_observer, step->compiler.path, &words) ||
        !ask_for_programs(compiler_observer, &words) ||
        !preprocess(compiler_observer, &compiler_observer->preprocessed, &listed) ||
        !add_listed_files(compiler_observer, listed, &words))
        return false;
    strvec_push(arena, &words,
                field_for_content(arena, "the preprocessed text", compiler_observer->preprocessed));
    step_extend_key(step, words);
    return true;
}

bool compiler_observer_expect_outputs(struct compiler_observer *compiler_observer) {
    const struct names *names = &compiler_observer->step->names;
    const char *paths[] = {names->dependencies, names->main};
    for (size_t i = 0; i < COUNT(paths); i++)
        if (paths[i])
            record_write(compiler_observer->recorder, paths[i], O_WRONLY | O_CREAT | O_TRUNC, true);
    return !compiler_observer->bypass.reason;
}

/* The first preprocessor run and the compile read the same only if a second run does too. */
static bool sum_up(struct compiler_observer *compiler_observer, struct recording *recording) {
    struct digest again = {0};
    struct bytes listed = {"", 0};
    if (!preprocess(compiler_observer, &again, &listed) ||
        !recorder_finish(compiler_observer->recorder, true, recording))
        return false;
    if (!digest_equal(again, compiler_observer->preprocessed))
        return refuse(&compiler_observer->bypass, REASON_INPUT_CHANGED, "the preprocessed text");
    /* Whether an unusual file was replaced or rewritten went unseen. */
    for (size_t i = 0; i < recording->effect_count; i++) {
        struct effect *effect = &recording->effects[i];
        if (!effect->suits_plain || effect->kind != EFFECT_WRITE)
            return refuse(&compiler_observer->bypass, REASON_ODD_OUTPUT, effect->path);
        effect->before = 0;
    }
    return true;
}

void compiler_observer_finish(struct compiler_observer *compiler_observer, struct report *report) {
    report->observations =
        (struct observations){.programs = compiler_observer->programs, .partial = true};
    if (report->bypass.reason)
        return;
    if (!report_succeeded(report))
        refuse(&report->bypass, REASON_FAILURE, NULL);
    else if (!sum_up(compiler_observer, &report->recording))
        report->bypass = compiler_observer->bypass;
}
