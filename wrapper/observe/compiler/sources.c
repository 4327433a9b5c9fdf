#include "wrapper/observe/compiler/sources.h"

#include "wrapper/compiler/dependencies.h"
#include "wrapper/compiler/failure.h"
#include "wrapper/observe/compiler/assembly.h"
#include "wrapper/observe/compiler/definitions.h"
#include "wrapper/observe/compiler/known_flags.h"
#include "wrapper/observe/compiler/outputs.h"
#include "wrapper/observe/compiler/precompiled.h"
#include "wrapper/observe/compiler/preprocessed.h"
#include "wrapper/step/preprocessor_check.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { TEXT_LIMIT = 256 << 20 };

struct sources {
    struct inference *inference;
    struct arena arena;
    const struct capture *capture; /* Of the run, once it is over. */
    struct includes *each;
    size_t count;
    const char *listing; /* The dependency file that the compiler will write, or NULL. */
    bool is_private;
    bool is_whole; /* It will list every file that is read. */
};

/* With several sources or architectures, each run writes over the list of the last. */
static void choose_listing(struct sources *sources, struct strvec *argv) {
    const struct step *step = sources->inference->step;
    const struct argument *source = sources->each->source;
    const struct argument *style = command_find(&step->command, ROLE_DEPENDENCIES, NULL);
    bool is_free =
        !count_matching(step->command.expansion.words, "-M* -Wp,-M*") && !records_command(step);
    if (sources->count > 1 || !is_preprocessed_first(step, source))
        return;
    sources->is_whole = architectures_of(step).count < 2;
    /* gcc would keep the list in a precompiled header. */
    if (is_free && !is_header(step, source) && !failure_may_come_of_temporary_file() &&
        (sources->listing = write_temporary(step->arena, bytes_of("")))) {
        struct strvec given = *argv;
        *argv = (struct strvec){0};
        strvec_extend(step->arena, argv, given);
        ADD_WORDS(step->arena, argv, "-MD", "-MT", "x", "-MF", sources->listing);
        sources->is_private = true;
    } else if (style && step->command.mode != MODE_LINK) {
        sources->listing = outputs_dependency_file(step, source);
        sources->is_whole &= !strcmp(style->option->name, "-MD");
    }
    FOR_ARGUMENTS (argument, &step->command) {
        if (forwarded_dependency_file(argument)) {
            sources->listing = forwarded_dependency_file(argument);
            sources->is_whole &= after_prefix(argument->value, "-MD,") != NULL;
        }
    }
}

static bool record_bare_assembly(struct includes *includes) {
    struct bytes text = bytes_of("");
    const char *path = includes->source->value;
    if (S_ISREG(inference_ask(includes->inference, path, 0)) &&
        (!inference_text(includes->inference, includes->arena, path, &text) ||
         strlen(text.data) != text.size))
        return inference_refuse(includes->inference, path);
    includes->inference->sources_name_libraries |=
        bytes_contain(text, "linker_option") || bytes_contain(text, ".deplibs");
    return preprocessed_record_assembled(includes, text);
}

static bool begin_source(struct sources *sources, const struct argument *source) {
    struct inference *inference = sources->inference;
    struct includes *includes = ARENA_PUSH(inference->arena, sources->each, sources->count);
    *includes = (struct includes){inference, &sources->arena, .source = source};
    bool is_stdin = !strcmp(source->value, "-");
    if (!survey_take(inference, source, &includes->survey))
        return false;
    mode_t mode = is_stdin ? S_IFREG : inference_ask(inference, source->value, ASK_READ | ASK_STAT);
    /* To see that it is not the output. */
    if (includes->survey.is_gcc && !is_stdin && mode)
        inference_resolve(inference, inference->step->cwd, source->value, 0);
    bool is_preprocessed = is_preprocessed_first(inference->step, source);
    if (is_stdin && !is_preprocessed)
        return inference_refuse(inference, "assembly from standard input");
    if ((!S_ISREG(mode) || !is_preprocessed || matches_any(source->value, "/proc/* /sys/*")) &&
        !inference_read(inference, source->value))
        return false;
    if (!is_preprocessed)
        return record_bare_assembly(includes);
    if (includes->survey.is_gcc && !is_stdin && !is_header(inference->step, source) &&
        inference_ask(inference, arena_concat(inference->arena, source->value, ".gch"), ASK_STAT))
        return inference_refuse(inference, "a source with a precompiled form");
    /* Besides the include folders, these are where a search and a build's writes can meet. */
    FOR_STRINGS (path, STRINGS(".", source->value, step_output(inference->step)))
        folder_watch_list(&inference->folders, path_parent(inference->arena, path));
    includes_begin(includes);
    for (size_t i = 0; i < includes->precompiled.count; i++)
        if (!inference_read(inference, includes->precompiled.items[i]) ||
            S_ISDIR(inference_ask(inference, includes->precompiled.items[i], 0)))
            return inference_refuse(inference, includes->precompiled.items[i]);
    return includes_walk(includes, WALK_EARLY);
}

/* The reason for a bypass may name a path that is about to be freed. */
static void release(struct sources *sources) {
    struct bypass *bypass = sources->inference->bypass;
    if (bypass->subject)
        bypass->subject = arena_string(sources->inference->arena, bypass->subject);
    arena_release(&sources->arena);
}

struct sources *sources_begin(struct inference *inference, struct strvec *argv) {
    struct sources *sources = ARENA_NEW(inference->arena, struct sources, 1);
    sources->inference = inference;
    sources->arena.on_exhaustion = inference->arena->on_exhaustion;
    FOR_ARGUMENTS (source, &inference->step->command) {
        if (source->option->role == ROLE_INPUT && source->language &&
            !begin_source(sources, source)) {
            release(sources);
            return NULL;
        }
    }
    if (sources->count)
        choose_listing(sources, argv);
    return sources;
}

/* Returns whether there is a list. One with a name that cannot be parsed is of no use. */
static bool read_listing(struct sources *sources, struct includes *includes,
                         struct strvec *listed) {
    struct bytes text;
    struct dependencies parsed;
    if (!sources->listing || !read_file(&sources->arena, sources->listing, TEXT_LIMIT, &text) ||
        !dependencies_parse(&sources->arena, text, &parsed))
        return false;
    for (size_t i = 0; i < parsed.files.count; i++) {
        const char *path = arena_string(sources->inference->arena, parsed.files.items[i]);
        if (!includes_list(includes, path) && strcmp(path, "<stdin>") != 0)
            return refuse(sources->inference->bypass, REASON_INPUT_CHANGED, path);
        strvec_push(&sources->arena, listed, path);
    }
    return true;
}

static bool is_one_of(struct includes *includes, struct strvec paths,
                      const struct source_file *file) {
    for (size_t i = 0; i < paths.count; i++)
        if (includes_file_at(includes, paths.items[i]) == file)
            return true;
    return false;
}

/* The files that the compiler read, and that the walk did not come to. */
static struct strvec unexplained(struct includes *includes, struct strvec listed) {
    struct strvec paths = {0};
    for (size_t i = 0; i < listed.count; i++) {
        const struct source_file *file = includes_file_at(includes, listed.items[i]);
        if (file && !file->is_reached && !is_one_of(includes, includes->survey.files, file) &&
            !is_one_of(includes, includes->precompiled, file))
            strvec_push(includes->arena, &paths, listed.items[i]);
    }
    return paths;
}

static uint64_t traits_of_all(const struct includes *includes) {
    uint64_t traits = 0;
    for (size_t i = 0; i < includes->header_count; i++)
        traits |= includes->headers[i].file->scanned.traits.traits;
    return traits;
}

static bool may_paste_probe(struct includes *includes) {
    FOR_STRINGS (word, source_text_probe_words)
        if (definitions_may_paste(includes, word))
            return true;
    return false;
}

/* With SOURCE_DATE_EPOCH, gcc's result may still be stored, and depends on the time zone. */
static void note_clock(struct inference *inference, bool is_gcc) {
    const char *zone = getenv("TZ"), *folder = getenv("TZDIR");
    inference->clock_readers |= 1U << (is_gcc ? PROGRAM_OBEYS_EPOCH : PROGRAM_C_DRIVER);
    inference_read(inference,
                   path_join(inference->arena, folder && *folder ? folder : "/usr/share/zoneinfo",
                             zone ? zone + (*zone == ':') : "/etc/localtime"));
}

static bool is_assembled(const struct includes *includes) {
    return includes->inference->step->command.mode >= MODE_ASSEMBLY;
}

/* gcc's precompiled header has asm statements that no text here shows. */
static bool may_hold_assembled_file(struct inference *inference, const char *path) {
    struct content content = {0};
    struct stat status;
    struct memo *memo = &inference->step->store->memo;
    bool may = true;
    if (content_of(memo, path, &content) &&
        !memo_get(memo, MEMO_ASSEMBLES_FILE, VARIABLE_BYTES(content.digest), &may, sizeof may)) {
        int fd = open_regular(AT_FDCWD, path, &status);
        may = fd < 0 || file_contains(fd, ".incbin") || file_contains(fd, ".include ");
        close_fd(&fd);
        memo_put(memo, MEMO_ASSEMBLES_FILE, VARIABLE_BYTES(content.digest), &may, sizeof may);
    }
    return may;
}

static bool record_assembled(struct includes *includes, struct bytes preprocessed) {
    struct inference *inference = includes->inference;
    struct source_strings strings =
        includes->source->language == LANGUAGE_ASSEMBLY
            ? (struct source_strings){preprocessed, .others = bytes_of("")}
            : assembly_strings_of(includes->arena, preprocessed.data);
    for (size_t i = 0; i < includes->loaded.count; i++) {
        const char *path = includes->loaded.items[i];
        struct strvec names = {0};
        if (!read_folder(inference->arena, path, "*", &names))
            strvec_push(inference->arena, &names, "");
        for (size_t j = 0; j < names.count; j++)
            if (!matches_any(names.items[j], ". ..") &&
                may_hold_assembled_file(
                    inference,
                    *names.items[j] ? path_join(inference->arena, path, names.items[j]) : path))
                return inference_refuse(inference, path);
    }
    /* A string elsewhere, such as a section's name, may reach the assembler too. */
    if (strings.is_computed || assembly_has_directive(strings.others))
        return inference_refuse(inference, "assembly that may read a file of any name");
    return preprocessed_record_assembled(includes, strings.assembly);
}

static bool has_doubts(struct includes *includes, struct strvec listed, unsigned topics) {
    return includes->has_computed_include || (topics & (TOPIC_CLOCK | TOPIC_ASSEMBLY)) ||
           unexplained(includes, listed).count ||
           (includes->uses_precompiled && includes->survey.is_gcc) ||
           (is_assembled(includes) && includes->source->language == LANGUAGE_ASSEMBLY);
}

/* What a precompiled header was made from has macros that the source may use. */
static bool walk_after_run(struct includes *includes, enum walk_kind kind, struct strvec listed) {
    if (!includes_walk(includes, kind))
        return false;
    if (includes->precompiled.count)
        strvec_extend(includes->arena, &includes->seeds, unexplained(includes, listed));
    return !includes->uses_precompiled ||
           includes_walk(includes, includes->survey.is_gcc ? WALK_ALL : kind);
}

/* A list without the system headers lacks those in clang's precompiled header too. */
static bool take_precompiled(struct includes *includes, enum walk_kind kind,
                             struct strvec *listed) {
    struct strvec paths = {0};
    if (!precompiled_take_of_clang(includes, &paths))
        return false;
    for (size_t i = 0; kind == WALK_ALL && i < paths.count; i++) {
        const struct source_file *file = includes_file_at(includes, paths.items[i]);
        if (!file)
            return inference_refuse(includes->inference, paths.items[i]);
        if (!file->is_listed && includes_list(includes, paths.items[i]))
            strvec_push(includes->arena, listed, paths.items[i]);
    }
    return true;
}

static bool finish_source(struct sources *sources, struct includes *includes, bool succeeded) {
    struct inference *inference = sources->inference;
    struct strvec listed = {0};
    struct bytes text = {0};
    if (!is_preprocessed_first(inference->step, includes->source))
        return true;
    bool is_listed = succeeded && read_listing(sources, includes, &listed);
    enum walk_kind kind = is_listed && sources->is_whole ? WALK_LISTED : WALK_ALL;
    if (includes->precompiled.count && !is_listed)
        return inference_refuse(inference, includes->precompiled.items[0]);
    if ((includes->precompiled.count && !take_precompiled(includes, kind, &listed)) ||
        !walk_after_run(includes, kind, listed))
        return false;
    unsigned wanted = is_assembled(includes) ? ~0U : ~(unsigned)TOPIC_ASSEMBLY;
    unsigned topics = definitions_topics(includes, wanted);
    if (has_doubts(includes, listed, topics)) {
        if (!preprocessed_take(includes, &text) || !walk_after_run(includes, kind, listed))
            return false;
        topics = definitions_topics(includes, wanted);
    }
    uint64_t traits = traits_of_all(includes);
    inference->sources_name_libraries |= (traits & SOURCE_NAMES_LIBRARY) != 0;
    struct strvec strays = unexplained(includes, listed);
    if (strays.count)
        return inference_refuse(inference,
                                arena_concat(inference->arena, "the way to ", *strays.items));
    if ((traits & SOURCE_IS_UNCLEAR) ||
        ((topics & TOPIC_DEPENDENCY) && preprocessed_may_compare_dates(includes)))
        return inference_refuse(inference, "a pragma that names a file");
    if ((topics & TOPIC_PROBE) && may_paste_probe(includes))
        return inference_refuse(inference, "macros that may make __has_include");
    if (text.data && ((topics & TOPIC_CLOCK) || includes->uses_precompiled) &&
        preprocessed_has_time(text, capture_text(sources->capture, STREAM_ERR, TEXT_LIMIT)))
        note_clock(inference, includes->survey.is_gcc);
    if (!succeeded && !includes->survey.is_gcc)
        includes_follow_suggestions(includes);
    return includes_record(includes, kind, listed) &&
           (!text.data || !is_assembled(includes) || record_assembled(includes, text));
}

bool sources_finish(struct sources *sources, const struct capture *capture, bool succeeded) {
    sources->capture = capture;
    struct inference *inference = sources->inference;
    struct bypass *bypass = inference->bypass;
    for (size_t i = 0; i < sources->count && !bypass->reason; i++)
        finish_source(sources, &sources->each[i], succeeded);
    if (sources->is_private)
        unlink(sources->listing);
    release(sources);
    return !bypass->reason;
}
