#include "wrapper/observe/compiler/preprocessed.h"

#include "wrapper/observe/compiler/assembly.h"
#include "wrapper/observe/compiler/known_flags.h"
#include "wrapper/observe/compiler/precompiled.h"
#include "wrapper/step/preprocessor_check.h"
#include "wrapper/step/special_includes.h"

#include <stdlib.h>

enum { TEXT_LIMIT = 256 << 20, MOST_ASSEMBLED = 1000 };

/* A line such as `# 1 "a.h" 1 3`. Its first flag is 1 on entering a file, and 2 on returning. */
static void take_marker(struct arena *arena, const char *line, struct strvec *stack) {
    struct buffer name = {.arena = arena};
    const char *at = line + strspn(line, "# 0123456789");
    if (*at++ != '"')
        return;
    for (char *end; *at && !strchr("\"\n", *at); at = end) {
        end = (char *)at + (*at == '\\' && at[1] ? 2 : 1);
        bool is_octal = *at == '\\' && strspn(at + 1, "01234567") >= 3;
        buffer_add_char(&name,
                        (char)(is_octal ? strtol(arena_copy(arena, at + 1, 3), NULL, 8) : end[-1]));
        end += is_octal ? 2 : 0;
    }
    if (after_prefix(at, "\" 1"))
        strvec_push(arena, stack, buffer_text(&name));
    else if (after_prefix(at, "\" 2") && stack->count > 1)
        stack->count--;
}

/* -dI prints each include with its macros expanded. */
static void take_includes(struct includes *includes, const char *text) {
    struct arena *arena = includes->arena;
    struct strvec stack = WORDS(arena, includes->source->value);
    for (const char *line = text; line; line = strstr(line, "\n#")) {
        line += *line == '\n';
        const char *operand = line + strcspn(line, " \n");
        struct directive directive = {.is_next = after_prefix(line, "#include_next ")};
        if (after_prefix(line, "# "))
            take_marker(arena, line, &stack);
        if (!after_prefix(line, "#include") && !after_prefix(line, "#import"))
            continue;
        struct source_file *file = includes_file_at(includes, stack.items[stack.count - 1]);
        source_text_operand(arena, source_text_skip(operand), &directive);
        if (file && directive.operand < OPERAND_MACRO)
            *ARENA_PUSH(arena, file->computed.items, file->computed.count) = directive;
    }
}

static bool preprocess(struct includes *includes, const char *architecture, const char *flag,
                       struct buffer *all) {
    const struct step *step = includes->inference->step;
    struct strvec flags = survey_flags(step, includes->source, false);
    struct strvec arguments =
        WORDS(step->arena, "-E", flag, "-w",
              includes->survey.is_gcc ? "-fpch-preprocess" : "-Qunused-arguments");
    struct capture capture;
    /* With -E, clang reads the source of a precompiled header in its place. */
    for (size_t i = 0; i < includes->precompiled_defines.count; i++)
        ADD_WORDS(step->arena, &arguments, "-D", includes->precompiled_defines.items[i]);
    for (size_t i = 0; i < flags.count; i++) {
        if (architecture && !strcmp(flags.items[i], "-arch") && i + 1 < flags.count &&
            strcmp(flags.items[i + 1], architecture) != 0)
            i++;
        else
            strvec_push(step->arena, &arguments, flags.items[i]);
    }
    strvec_push(step->arena, &arguments, includes->source->value);
    bool done = ask_compiler(step, arguments, &capture);
    size_t start = all->size, size = capture.channels[STREAM_OUT].size;
    done = done && size < TEXT_LIMIT &&
           (!size ||
            read_at(capture.channels[STREAM_OUT].copy, buffer_reserve(all, size), size, 0, &size));
    capture_release(&capture);
    if (!done)
        return refuse(includes->inference->bypass, REASON_FAILURE, NULL);
    all->size += size;
    for (char *at = buffer_text(all) + start;
         (at = memchr(at, '\0', all->size - (size_t)(at - all->data)));)
        *at = ' ';
    return true;
}

static bool preprocess_each(struct includes *includes, const char *flag, struct bytes *text) {
    const struct step *step = includes->inference->step;
    struct strvec architectures = architectures_of(step);
    struct buffer all = {.arena = includes->arena};
    /* It would take what was meant for the compile, or wait for ever. */
    const char *special = step->stdin_fd >= 0 ? "standard input" : includes_special_file(step);
    if (special)
        return inference_refuse(includes->inference, special);
    for (size_t i = 0; i < architectures.count || !i; i++)
        if (!preprocess(includes, architectures.count ? architectures.items[i] : NULL, flag, &all))
            return false;
    *text = (struct bytes){buffer_text(&all), all.size};
    return true;
}

/* These change gcc's built-in macros in a compile, and may not with -E. Its own headers put them
 * back. */
static bool changes_options(const char *text) {
    bool is_in_gcc_header = false;
    for (const char *line = text; line; line = strstr(line, "\n#")) {
        line += *line == '\n';
        if (after_prefix(line, "# "))
            is_in_gcc_header = find_text(line, line + strcspn(line, "\n"), "/gcc/") &&
                               find_text(line, line + strcspn(line, "\n"), "/include/");
        else if (!is_in_gcc_header && (after_prefix(line, "#pragma GCC target") ||
                                       after_prefix(line, "#pragma GCC optimize")))
            return true;
    }
    return false;
}

bool preprocessed_take(struct includes *includes, struct bytes *text) {
    const struct step *step = includes->inference->step;
    /* It prints nothing of such a file. */
    if (includes->has_computed_include &&
        count_containing(step->command.expansion.words, "-imacros"))
        return inference_refuse(includes->inference, "-imacros, with an #include of a macro");
    if (!preprocess_each(includes, "-dI", text))
        return false;
    if (includes->survey.is_gcc && step->command.mode != MODE_PREPROCESS &&
        changes_options(text->data))
        return inference_refuse(includes->inference, "a pragma that changes gcc's macros");
    take_includes(includes, text->data);
    return !includes->survey.is_gcc || precompiled_take_of_gcc(includes, text->data);
}

bool preprocessed_may_compare_dates(struct includes *includes) {
    struct bytes text = {0};
    return !preprocess_each(includes, "-U_Pragma", &text) || source_traits_compare_dates(text);
}

/* In a shape, 9 is a digit and _ a digit or a space, or ? where the time is unknown. */
static bool has_shape(const char *at, const char *shape) {
    for (; *shape; at++, shape++) {
        bool is_digit = isdigit((unsigned char)*at) || *at == '?';
        if (!(*shape == '9'   ? is_digit
              : *shape == '_' ? is_digit || *at == ' '
              : *shape == 'a' ? isalpha((unsigned char)*at) || *at == '?'
                              : *at == *shape))
            return false;
    }
    return true;
}

static bool starts_with_time(const char *at) {
    return has_shape(at, "99:99:99") || has_shape(at, "aaa _9 9999") ||
           has_shape(at, "aaa aaa _9 99:99:99 9999");
}

bool preprocessed_has_time(struct bytes text, struct bytes messages) {
    /* A pragma that prints a warning leaves nothing in the text. */
    for (size_t i = 0; i < messages.size; i++)
        if (starts_with_time(messages.data + i))
            return true;
    for (const char *at = text.data; (at = strchr(at, '"'));)
        if (starts_with_time(++at))
            return true;
    /* The preprocessor joins the strings in some pragmas, and leaves the macros in others. */
    for (const char *at = text.data; (at = strstr(at, "#pragma "));)
        for (; *at && *at != '\n'; at++)
            if (starts_with_time(at) || after_prefix(at, "__TIME") || after_prefix(at, "__DATE__"))
                return true;
    return false;
}

bool preprocessed_record_assembled(struct includes *includes, struct bytes assembly) {
    struct inference *inference = includes->inference;
    const struct survey *survey = &includes->survey;
    struct arena *arena = inference->arena;
    struct strvec names = {0}, folders = WORDS(arena, ""), seen = {0};
    bool is_clear = assembly_list_files(arena, assembly, &names);
    strvec_extend(arena, &folders, survey->assembler_folders);
    for (size_t i = 0; i < survey->list_count && !survey->is_gcc; i++)
        for (size_t j = 0; j < survey->lists[i].count; j++)
            strvec_push(arena, &folders, survey->lists[i].folders[j].path);
    /* Assemblers differ on the order of the folders, so each counts. */
    for (size_t i = 0; is_clear && i < names.count; i++) {
        const char *name = names.items[i] + 1;
        if (strvec_has(seen, names.items[i]))
            continue;
        strvec_push(arena, &seen, names.items[i]);
        is_clear = seen.count < MOST_ASSEMBLED;
        for (size_t j = 0; is_clear && j < folders.count; j++) {
            const char *path = *folders.items[j] ? path_join(arena, folders.items[j], name) : name;
            struct bytes text;
            inference_check_absence(inference, path);
            if (!inference_read(inference, path))
                return false;
            if (*names.items[i] == 'i' && S_ISREG(inference_ask(inference, path, 0)))
                is_clear = inference_text(inference, includes->arena, path, &text) &&
                           strlen(text.data) == text.size &&
                           assembly_list_files(arena, text, &names);
        }
    }
    return is_clear || inference_refuse(inference, "assembly that may read a file of any name");
}
