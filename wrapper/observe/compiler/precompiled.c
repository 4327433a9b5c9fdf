#include "wrapper/observe/compiler/precompiled.h"

#include "wrapper/observe/compiler/toolchain.h"
#include "wrapper/step/preprocessor_check.h"

#include <unistd.h>

enum { TEXT_LIMIT = 256 << 20 };

struct precompiled {
    const struct argument *source;
    const char *path;
    struct digest digest;
};

static bool is_unchanged(struct inference *inference, const struct precompiled *precompiled) {
    struct content content = {0};
    return content_of(&inference->step->store->memo, precompiled->path, &content) &&
           digest_equal(content.digest, precompiled->digest);
}

/* The source may undefine them, so gcc loads the file for an empty one. -H confirms that it did. */
static bool list_macros(struct inference *inference, struct question *question,
                        struct buffer *answer) {
    const struct precompiled *precompiled = question->context;
    const struct step *step = inference->step;
    struct arena *arena = inference->arena;
    const char *path = precompiled->path,
               *empty = survey_empty_source(inference, precompiled->source);
    if (!empty)
        return false;
    const char *sought =
        has_suffix(path_parent(arena, path), ".gch") ? path_parent(arena, path) : path;
    struct strvec arguments = WORDS(arena, "-E", "-dM", "-H", "-w", "-fpch-preprocess", "-include",
                                    path_with_extension(arena, sought, ""));
    struct capture capture;
    FOR_ARGUMENTS (argument, &step->command)
        if (argument->option->role == ROLE_DEFINE)
            command_spell(arena, &step->command, argument, &arguments);
    strvec_extend(arena, &arguments, survey_flags(step, precompiled->source, true));
    strvec_push(arena, &arguments, empty);
    bool done = ask_compiler(step, arguments, &capture);
    struct strvec lines =
        strvec_split(arena, capture_text(&capture, STREAM_OUT, TEXT_LIMIT).data, '\n');
    const char *loaded = toolchain_says(
        strvec_split(arena, capture_text(&capture, STREAM_ERR, TEXT_LIMIT).data, '\n'), "! ");
    for (size_t i = 0; i < lines.count; i++) {
        if (after_prefix(lines.items[i], "#define ")) {
            buffer_add_text(answer, lines.items[i]);
            buffer_add_char(answer, '\n');
        }
    }
    capture_release(&capture);
    unlink(empty);
    return (done && loaded && same_file_at(loaded, path) && is_unchanged(inference, precompiled)) ||
           inference_refuse(inference, path);
}

static bool describe(struct inference *inference, struct question *question,
                     struct buffer *answer) {
    const struct precompiled *precompiled = question->context;
    struct bytes text =
        ask_for_text(inference->step,
                     WORDS(inference->arena, "-module-file-info", precompiled->path), TEXT_LIMIT);
    buffer_add(answer, text.data, text.size);
    /* It says nothing of the sources of another one that it builds on. */
    return (bytes_contain(text, "\n  Input file: ") &&
            !bytes_contain(text, "\n  Imports module ") && is_unchanged(inference, precompiled)) ||
           inference_refuse(inference, precompiled->path);
}

static bool ask(struct includes *includes, const char *path, struct bytes *answer) {
    struct inference *inference = includes->inference;
    struct arena *arena = inference->arena;
    struct content content = {0};
    if (!content_of(&inference->step->store->memo, path, &content))
        return inference_refuse(inference, path);
    struct precompiled precompiled = {includes->source, path, content.digest};
    struct question question = {
        WORDS(arena, "precompiled macros", digest_hex(arena, content.digest)), false,
        includes->survey.is_gcc ? list_macros : describe, .context = &precompiled};
    return inference_answer(inference, question, answer);
}

bool precompiled_take_of_gcc(struct includes *includes, const char *preprocessed) {
    static const char pragma[] = "\n#pragma GCC pch_preprocess \"";
    const char *name = strstr(preprocessed, pragma);
    struct bytes macros = {0};
    if (!name)
        return true;
    name += strlen(pragma);
    if (!ask(includes, arena_copy(includes->inference->arena, name, strcspn(name, "\"\n")),
             &macros))
        return false;
    includes_add_macros(includes, macros);
    return true;
}

/* What follows a name is a list of remarks, such as " [System]". */
static const char *without_remarks(struct arena *arena, const char *line) {
    const char *open = strrchr(line, '[');
    return open && open > line && matches_any(open, "[System* [Overridden* [ExplicitModule*")
               ? arena_copy(arena, line, (size_t)(open - 1 - line))
               : line;
}

bool precompiled_take_of_clang(struct includes *includes, struct strvec *sources) {
    struct arena *arena = includes->inference->arena;
    for (size_t i = 0; i < includes->precompiled.count; i++) {
        struct bytes text = {0};
        if (!ask(includes, includes->precompiled.items[i], &text))
            return false;
        struct strvec lines = strvec_split(arena, arena_copy(arena, text.data, text.size), '\n');
        for (size_t k = 0; k < lines.count; k++) {
            const char *source = after_prefix(lines.items[k], "  Input file: ");
            const char *value = after_prefix(lines.items[k], "      -D");
            if (source)
                strvec_push(arena, sources, without_remarks(arena, source));
            if (value)
                strvec_push(arena, &includes->precompiled_defines, value);
        }
    }
    includes_add_macros(includes, bytes_of(""));
    return true;
}
