#include "wrapper/step/preprocessor_check.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/compiler.h"
#include "wrapper/step/rebase.h"
#include "wrapper/step/roots.h"
#include "wrapper/step/special_includes.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

extern char **environ;

enum { TEXT_LIMIT = 256 << 20 };

/* A name at the edge of a piece counts as a mention. */
static bool mentions_any(struct bytes piece, void *context) {
    const struct strvec *names = context;
    const char *end = piece.data + piece.size;
    for (size_t i = 0; i < names->count; i++) {
        size_t length = strlen(names->items[i]);
        for (const char *at = piece.data;
             (at = memmem(at, (size_t)(end - at), names->items[i], length)); at++)
            if ((at == piece.data || !is_word(at[-1])) &&
                (at + length == end || !is_word(at[length])))
                return true;
    }
    return false;
}

bool macros_are_mentioned(const struct fact *facts, size_t count, struct strvec macros) {
    enum { LONGEST_NAME = 256 };
    bool mentioned = false;
    for (size_t i = 0; i < count && macros.count && !mentioned; i++) {
        struct stat status;
        if (!fact_has_content(&facts[i]) || (facts[i].asks & ASK_RUN) ||
            strstr(path_name(facts[i].path), ".so") || strstr(facts[i].path, "/locale/") ||
            strstr(facts[i].path, "/gconv/"))
            continue;
        int fd = open_regular(AT_FDCWD, facts[i].path, &status);
        mentioned = fd < 0 || search_file(fd, LONGEST_NAME, mentions_any, &macros);
        close_fd(&fd);
    }
    return mentioned;
}

bool preprocessor_can_check(const struct step *step) {
    const struct argument *source = step->command.source;
    return !step->opaque && step->command.input_count == 1 && step->command.mode != MODE_LINK &&
           strcmp(source->value, "-") != 0 &&
           (source->language == LANGUAGE_C || source->language == LANGUAGE_CXX ||
            source->language == LANGUAGE_GPU ||
            (source->language == LANGUAGE_ASSEMBLY && !step_is_bare_assembly(step)));
}

struct strvec preprocessor_arguments(const struct step *step, struct strvec macros) {
    struct strvec arguments = {0};
    FOR_ARGUMENTS (argument, &step->command) {
        enum role role = argument->option->role;
        struct bytes name = macro_name(argument->value);
        if (role == ROLE_MODE || role == ROLE_OUTPUT || role == ROLE_DEPENDENCIES ||
            role == ROLE_DEPENDENCY_FILE || role == ROLE_DEPENDENCY_TARGET ||
            (argument->option->traits & TRAIT_SIDE_OUTPUT) ||
            matches_any(step->command.expansion.words.items[argument->first], "-MP -fdeps-*") ||
            (role == ROLE_DEFINE &&
             strvec_has(macros, arena_copy(step->arena, name.data, name.size))))
            continue;
        command_spell(step->arena, &step->command, argument, &arguments);
    }
    strvec_push(step->arena, &arguments, "-E");
    return arguments;
}

const char *write_temporary(struct arena *arena, struct bytes content) {
    const char *path;
    int fd =
        create_unique(arena, arena_concat(arena, temporary_directory(), "/ccshim-"), 0600, &path);
    bool written = fd >= 0 && write_all(fd, content.data, content.size);
    if (fd >= 0 && !written)
        unlink(path);
    close_fd(&fd);
    return written ? path : NULL;
}

bool ask_compiler(const struct step *step, struct strvec arguments, struct capture *capture) {
    /* Words that came from a response file may be too many for a command line. */
    const char *response = step->command.expansion.file_count || step->needs_response_file
                               ? write_temporary(step->arena, response_join(step->arena, arguments))
                               : NULL;
    if (response)
        arguments = WORDS(step->arena, arena_concat(step->arena, "@", response));
    bool succeeded = compiler_ask(&step->store->memo, &step->compiler, arguments, capture);
    if (response)
        unlink(response);
    return succeeded;
}

bool ask_in_english(const struct step *step, struct strvec arguments, struct capture *capture) {
    char **given = environ;
    char *folder = arena_concat(step->arena, temporary_directory(), "/ccshim-XXXXXX");
    bool has_folder = mkdtemp(folder);
    struct strvec variables = WORDS(step->arena, "LC_ALL=C");
    if (has_folder)
        strvec_push(step->arena, &variables, arena_concat(step->arena, "TMPDIR=", folder));
    for (char **variable = given; *variable; variable++)
        if (!after_prefix(*variable, "LC_ALL=") &&
            !(has_folder && after_prefix(*variable, "TMPDIR=")))
            strvec_push(step->arena, &variables, *variable);
    environ = strvec_array(step->arena, variables);
    bool succeeded = ask_compiler(step, arguments, capture);
    environ = given;
    /* For a universal build, clang leaves an empty folder for each architecture. */
    struct strvec left = {0};
    if (has_folder && rmdir(folder) != 0 && read_folder(step->arena, folder, "*", &left)) {
        for (size_t i = 0; i < left.count; i++)
            rmdir(path_join(step->arena, folder, left.items[i]));
        rmdir(folder);
    }
    return succeeded;
}

struct bytes ask_for_text(const struct step *step, struct strvec arguments, size_t limit) {
    struct capture capture;
    bool answered = ask_compiler(step, arguments, &capture);
    struct bytes text = answered ? capture_text(&capture, STREAM_OUT, limit) : bytes_of("");
    capture_release(&capture);
    return text;
}

/* Reads and removes a dependency file, and leaves out the prelude. */
static bool take_list(struct arena *arena, const char *path, const char *prelude,
                      struct strvec *listed) {
    struct bytes text;
    struct dependencies parsed;
    bool done =
        read_file(arena, path, TEXT_LIMIT, &text) && dependencies_parse(arena, text, &parsed);
    unlink(path);
    for (size_t i = 0; done && i < parsed.files.count; i++)
        if (strcmp(path_name(parsed.files.items[i]), path_name(prelude)) != 0)
            strvec_push(arena, listed, parsed.files.items[i]);
    return done;
}

/* Preprocesses with `prelude` read first. `listed` gets the files that were read, unless it is
 * NULL.
 */
static bool preprocess_after(const struct step *step, const char *prelude, struct strvec macros,
                             struct capture *capture, struct strvec *listed) {
    struct arena *arena = step->arena;
    const char *path =
        includes_special_file(step) ? NULL : write_temporary(arena, bytes_of(prelude));
    *capture = capture_new(arena, true);
    if (!path)
        return false;
    struct strvec arguments = WORDS(arena, "-include", path, "-w", "-P");
    /* Poison spares the macros that were defined before it, so those are printed and searched. */
    if (macros.count)
        strvec_push(arena, &arguments, "-dD");
    strvec_extend(arena, &arguments, preprocessor_arguments(step, macros));
    const char *list = arena_concat(arena, path, ".d");
    if (listed)
        ADD_WORDS(arena, &arguments, "-MD", "-MT", "x", "-MF", list);
    bool done = ask_compiler(step, arguments, capture);
    done &= !listed || take_list(arena, list, path, listed);
    unlink(path);
    return done;
}

static const char *skip_string(const char *at) {
    for (at++; *at && *at != '"'; at++)
        at += *at == '\\' && at[1];
    return at + (*at != '\0');
}

/* Whether the text from an assertion's handler to `name` is only its other arguments. The name is
 * then no more than a pointer to text, which a search of the object finds. */
static bool is_argument(const char *handler, const char *name) {
    const char *at = handler + strcspn(handler, "("), *next = NULL;
    for (at += *at != '\0'; at < name; at = next) {
        if (*at == '"')
            next = skip_string(at);
        else if (isdigit((unsigned char)*at) || strchr(", \n", *at))
            next = at + 1;
        else if (!(next = after_prefix(at, "__extension__")) &&
                 !(next = after_prefix(at, "__builtin_FILE ()")) &&
                 !(next = after_prefix(at, "__builtin_LINE ()")))
            return false;
    }
    const char *after = name + strlen("__PRETTY_FUNCTION__");
    after += strspn(after, " \n");
    return at == name && (*after == ')' || *after == ',');
}

static const char *find_handler(const char *text, const char *from) {
    for (const char *at = from; (at = strstr(at, "_assert_fail")); at++) {
        const char *start = at;
        while (start > text && is_word(start[-1]))
            start--;
        if ((after_prefix(start, "__assert_fail") ||
             after_prefix(start, "__glibcxx_assert_fail")) &&
            !is_word(at[strlen("_assert_fail")]))
            return at;
    }
    return NULL;
}

/* The plain name of a conversion operator is a type. */
static bool names_a_conversion(const char *text) {
    for (const char *at = text; (at = strstr(at, "operator ")); at++) {
        const char *body = at + strcspn(at, "{;");
        if (!is_word(at[strlen("operator ")]))
            continue;
        for (int depth = 0; *body == '{' || (depth && *body);) {
            if (after_prefix(body, "__func__") || after_prefix(body, "__FUNCTION__"))
                return true;
            depth += (*body == '{') - (*body == '}');
            body = *body == '"' && body[-1] != '\'' ? skip_string(body) : body + 1;
        }
    }
    return false;
}

/* clang names a lambda or an unnamed type by its file, and a function by its types. */
static bool may_name_types(struct bytes text) {
    const char *handler = NULL, *next = find_handler(text.data, text.data);
    if (strlen(text.data) != text.size || text.size == TEXT_LIMIT ||
        strstr(text.data, "__builtin_FUNC") || strstr(text.data, "__builtin_source_location") ||
        strstr(text.data, "__FUNCSIG__") || names_a_conversion(text.data))
        return true;
    for (const char *at = text.data; (at = strstr(at, "__PRETTY_FUNCTION__")); at++) {
        for (; next && next < at; next = find_handler(text.data, next + 1))
            handler = next;
        if (!handler || !is_argument(handler, at))
            return true;
    }
    return false;
}

static bool holds_a_root(const struct step *step, const struct capture *capture,
                         const struct pending_checks *pending) {
    int preprocessed = capture->channels[STREAM_OUT].copy;
    bool *found = ARENA_NEW(step->arena, bool, pending->roots.count);
    if (preprocessed < 0)
        return false;
    if (pending->checks & ROOT_CHECK_MACROS) {
        roots_search(preprocessed, pending->roots, found);
        /* The two builtins yield a path after preprocessing. */
        if (memchr(found, true, pending->roots.count) ||
            file_contains(preprocessed, "__builtin_FILE") ||
            file_contains(preprocessed, "__builtin_source_location"))
            return true;
    }
    return (pending->checks & ROOT_CHECK_TYPE_NAMES) &&
           may_name_types(capture_text(capture, STREAM_OUT, TEXT_LIMIT));
}

/* The compiler proper expands the macros in some pragmas, which -E leaves as they are. */
static bool may_use_macros(const struct capture *capture, struct strvec macros) {
    struct bytes text = capture_text(capture, STREAM_OUT, TEXT_LIMIT);
    const char *end = text.data + text.size, *at = text.data;
    while ((at = memmem(at, (size_t)(end - at), "#pragma ", strlen("#pragma ")))) {
        at += strlen("#pragma ");
        const char *line = arena_copy(capture->arena, at, strcspn(at, "\n"));
        const char *packing = after_prefix(line, "pack"), *second = strchr(line, ' ');
        bool is_literal =
            packing ? !packing[strspn(packing, "( pusho,0123456789)")]
                    : second && matches_any(second + 1, "diagnostic* visibility* system_header* "
                                                        "push_options* pop_options* target*");
        if (!is_literal)
            return true;
    }
    return text.size == TEXT_LIMIT || mentions_any(text, &macros);
}

bool preprocessor_confirms(const struct step *step, const struct pending_checks *pending) {
    struct buffer prelude = {.arena = step->arena};
    for (size_t i = 0; i < pending->macros.count; i++) {
        const char *name = pending->macros.items[i];
        buffer_add_text(&prelude, arena_format(step->arena,
                                               "#ifdef %s\n#error\n#endif\n#pragma GCC poison %s\n",
                                               name, name));
    }
    struct capture capture;
    struct strvec listed = {0};
    bool lists = pending->checks & ROOT_CHECK_INCLUDES;
    bool proved = preprocess_after(step, buffer_text(&prelude), pending->macros, &capture,
                                   lists ? &listed : NULL) &&
                  !(pending->macros.count && may_use_macros(&capture, pending->macros)) &&
                  !holds_a_root(step, &capture, pending) &&
                  (!lists || rebase_confirms(step, pending, listed));
    capture_release(&capture);
    return proved;
}

/* A macro that is defined as its own name shows in the output, however that name was formed. */
bool preprocessor_may_expand(const struct step *step, struct strvec macros) {
    struct buffer prelude = {.arena = step->arena};
    for (size_t i = 0; i < macros.count; i++)
        buffer_format(&prelude, "#undef %s\n#define %s %s\n", macros.items[i], macros.items[i],
                      macros.items[i]);
    struct capture capture;
    bool may = !preprocess_after(step, buffer_text(&prelude), (struct strvec){0}, &capture, NULL);
    const struct channel *out = &capture.channels[STREAM_OUT];
    for (size_t i = 0; !may && out->size && i < macros.count; i++)
        may = file_contains(out->copy, macros.items[i]);
    capture_release(&capture);
    return may;
}
