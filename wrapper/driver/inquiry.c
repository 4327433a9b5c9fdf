#include "wrapper/driver/inquiry.h"

#include "cache/util/paths.h"
#include "wrapper/driver/assembly.h"
#include "wrapper/driver/includes.h"
#include "wrapper/driver/proof.h"
#include "wrapper/driver/roots.h"
#include "wrapper/driver/words.h"

#include <fcntl.h>
#include <unistd.h>

enum { TEXT_LIMIT = 256 << 20 };

static bool refuse_as_not_plain(struct inquiry *inquiry, const char *subject) {
    return refuse(&inquiry->refusal, REASON_NOT_PLAIN, subject);
}

static bool is_clang(const struct inquiry *inquiry) {
    return inquiry->programs & (1U << PROGRAM_CLANG);
}

static bool add_program(struct inquiry *inquiry, const char *name, struct strvec *words) {
    struct step *step = inquiry->step;
    const char *path = strchr(name, '/')
                           ? name
                           : program_search(step->arena, name, program_search_path(), NULL, NULL);
    enum program_kind kind = path ? program_kind_of(&step->store->memo, path) : PROGRAM_UNKNOWN;
    if (!program_is_known(kind) || kind == PROGRAM_OFFLOAD)
        return refuse_as_not_plain(inquiry,
                                   arena_concat(step->arena, "an unknown program, ", name));
    inquiry->programs |= 1U << kind;
    record_ask(inquiry->recorder, path, ASK_READ | ASK_RUN, true);
    strvec_push(step->arena, words, arena_concat(step->arena, WORD_COMPILER, path));
    return true;
}

/* A line of -### output that starts with a space is a command. */
static bool add_command(struct inquiry *inquiry, const char *line, struct strvec *words) {
    struct step *step = inquiry->step;
    struct strvec argv = {0};
    struct stat status;
    response_split(step->arena, bytes_of(line), &argv);
    if (!argv.count || *argv.items[0] == '(')
        return true;
    for (size_t i = 1; i < argv.count; i++) {
        const char *word = argv.items[i], *equals = strchr(word, '=');
        if (matches_any(word, "-include-pch -fmodules -fmodule-*"))
            return refuse_as_not_plain(inquiry, "a precompiled header or module");
        if (*word == '-' && equals && stat(equals + 1, &status) == 0 && S_ISREG(status.st_mode))
            record_ask(inquiry->recorder, equals + 1, ASK_READ | ASK_VERBATIM, true);
    }
    return add_program(inquiry, argv.items[0], words);
}

static bool ask_for_programs(struct inquiry *inquiry, struct strvec *words) {
    const struct step *step = inquiry->step;
    struct strvec arguments = strvec_of(step->arena, (const char *[]){"-###", NULL});
    struct capture capture;
    strvec_extend(step->arena, &arguments, step->command.expansion.words);
    bool done =
        ask_compiler(step, arguments, &capture) || refuse(&inquiry->refusal, REASON_FAILURE, NULL);
    struct strvec lines =
        strvec_split(step->arena, capture_text(&capture, STREAM_ERR, TEXT_LIMIT).data, '\n');
    capture_release(&capture);
    for (size_t i = 0; done && i < lines.count; i++) {
        const char *line = lines.items[i];
        if (*line == ' ')
            done = add_command(inquiry, line, words);
        else if (after_prefix(line, "Reading specs") || after_prefix(line, "Configuration file"))
            done = refuse_as_not_plain(inquiry, line);
        else if (strstr(line, " version ") && !after_prefix(line, "COLLECT_"))
            strvec_push(step->arena, words, arena_concat(step->arena, WORD_COMPILER, line));
    }
    return done;
}

/* `*listed` is the dependency file that came with it. */
static bool preprocess(struct inquiry *inquiry, struct digest *digest, struct bytes *listed) {
    const struct step *step = inquiry->step;
    struct arena *arena = step->arena;
    const char *special = includes_special_file(step);
    if (special)
        return refuse_as_not_plain(inquiry, special);
    const char *path = write_temporary(arena, bytes_of(""));
    if (!path)
        return refuse(&inquiry->refusal, REASON_NO_RESOURCES, "no temporary file");
    struct strvec arguments = preprocessor_arguments(step, (struct strvec){0});
    const char *extra[] = {is_clang(inquiry) ? "-Qunused-arguments" : "-fpch-preprocess",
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
        refuse(&inquiry->refusal, REASON_FAILURE, NULL);
    unlink(path);
    struct bytes text = capture_text(&capture, STREAM_OUT, TEXT_LIMIT);
    struct bytes warnings = capture_text(&capture, STREAM_ERR, TEXT_LIMIT);
    capture_release(&capture);
    if (!done)
        return false;
    if (text.size == TEXT_LIMIT)
        return refuse(&inquiry->refusal, REASON_TOO_LARGE, NULL);
    if (bytes_contain(text, "#pragma GCC pch_preprocess"))
        return refuse_as_not_plain(inquiry, "a precompiled header");
    if (assembly_may_read_files(arena, text))
        return refuse_as_not_plain(inquiry, "inline assembly that may read a file");
    *digest = digest_of(
        text, hash_of(warnings.data, warnings.size, hash_of(listed->data, listed->size, 0)));
    return true;
}

static bool add_listed_files(struct inquiry *inquiry, struct bytes listed, struct strvec *words) {
    const struct step *step = inquiry->step;
    struct dependencies parsed;
    if (!dependencies_parse(inquiry->step->arena, listed, &parsed))
        return refuse_as_not_plain(inquiry, "a header with an unusual name");
    for (size_t i = 0; i < parsed.files.count; i++) {
        const char *path = parsed.files.items[i];
        if (path_below(path, "/dev") || path_below(path, "/proc") ||
            !S_ISREG(record_ask(inquiry->recorder, path, ASK_READ, true)))
            return refuse_as_not_plain(inquiry, path);
        /* So that `why` can name the header, rather than the preprocessed text. */
        struct content content;
        if (!is_system_path(path) && content_of(&step->store->memo, path, &content))
            strvec_push(step->arena, words, word_for_content(step->arena, path, content.outline));
    }
    return true;
}

bool inquiry_begin(struct inquiry *inquiry, struct step *step) {
    struct arena *arena = step->arena;
    struct strvec words =
        strvec_of(arena, (const char *[]){WORD_OTHER "the compiler observer", NULL});
    struct bytes listed = {"", 0};
    *inquiry = (struct inquiry){.step = step};
    inquiry->recorder = recorder_new(arena, &step->store->memo, step->cwd, &inquiry->refusal);
    if (!step_is_plain_compile(step) || !step->names.main || step->environment.preloads)
        return refuse_as_not_plain(inquiry, step->opaque);
    if (!add_program(inquiry, step->compiler.path, &words) || !ask_for_programs(inquiry, &words) ||
        !preprocess(inquiry, &inquiry->preprocessed, &listed) ||
        !add_listed_files(inquiry, listed, &words))
        return false;
    strvec_push(arena, &words,
                word_for_content(arena, "the preprocessed text", inquiry->preprocessed));
    step_extend_key(step, words);
    return true;
}

bool inquiry_expect_outputs(struct inquiry *inquiry) {
    const struct names *names = &inquiry->step->names;
    const char *paths[] = {names->dependencies, names->main};
    for (size_t i = 0; i < COUNT(paths); i++)
        if (paths[i])
            record_write(inquiry->recorder, paths[i], O_WRONLY | O_CREAT | O_TRUNC, true);
    return !inquiry->refusal.reason;
}

/* The first preprocessor run and the compile read the same only if a second run does too. */
static bool sum_up(struct inquiry *inquiry, struct findings *findings) {
    struct digest again = {0};
    struct bytes listed = {"", 0};
    if (!preprocess(inquiry, &again, &listed) ||
        !recorder_finish(inquiry->recorder, true, findings))
        return false;
    if (!digest_equal(again, inquiry->preprocessed))
        return refuse(&inquiry->refusal, REASON_INPUT_CHANGED, "the preprocessed text");
    /* Whether an unusual file was replaced or rewritten went unseen. */
    for (size_t i = 0; i < findings->effect_count; i++) {
        struct effect *effect = &findings->effects[i];
        if (!effect->suits_plain || effect->kind != EFFECT_WRITE)
            return refuse(&inquiry->refusal, REASON_ODD_OUTPUT, effect->path);
        effect->before = 0;
    }
    return true;
}

void inquiry_finish(struct inquiry *inquiry, struct report *report) {
    report->sightings = (struct sightings){.programs = inquiry->programs, .partial = true};
    if (report->refusal.reason)
        return;
    if (!report_succeeded(report))
        refuse(&report->refusal, REASON_FAILURE, NULL);
    else if (!sum_up(inquiry, &report->findings))
        report->refusal = inquiry->refusal;
}
