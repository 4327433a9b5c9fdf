#include "wrapper/step/probe_input.h"

#include "cache/util/paths.h"
#include "wrapper/step/ancestor.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum { SHORT_SOURCE = 2048, SHORT_OBJECT = 4096 };

struct summary {
    size_t declarations, functions;
    bool has_main, does_work;
    bool has_unseen_code; /* In a header of its own, or from a macro. */
};

/* The end of the comment, literal, word or single character at `at`. */
static const char *token_end(const char *at) {
    const char *end = at + 1;
    if (after_prefix(at, "/*"))
        return (end = strstr(at + 2, "*/")) ? end + 2 : at + strlen(at);
    if (*at == '#' || after_prefix(at, "//"))
        return at + strcspn(at, "\n");
    if (*at == '"' || *at == '\'') {
        while (*end && *end != *at)
            end += *end == '\\' && end[1] ? 2 : 1;
        return end + (*end != '\0');
    }
    while (is_word(*at) && is_word(*end))
        end++;
    return end;
}

static struct summary summarize(struct arena *arena, const char *text) {
    struct summary summary = {0};
    int depth = 0;
    char previous = 0;
    for (const char *at = text, *end; *at; at = end) {
        end = token_end(at);
        const char *token = arena_copy(arena, at, (size_t)(end - at));
        if (*at == '#')
            summary.has_unseen_code |= strstr(token, "include") && strchr(token, '"');
        if (isspace((unsigned char)*at) || *at == '#' || (*at == '/' && token[1]))
            continue;
        if (*at == '{' || *at == '}') {
            summary.functions += *at == '{' && !depth && previous == ')';
            depth += *at == '{' ? 1 : -1;
        } else if (depth) {
            summary.does_work |= !matches_any(token, "return void argc argv 0 ( ) ;");
        } else {
            summary.declarations += *at == ';';
            summary.has_main |= !strcmp(token, "main");
        }
        previous = *at;
    }
    summary.has_unseen_code |= previous && previous != ';' && previous != '}';
    return summary;
}

static enum substance substance_of_text(struct arena *arena, const char *text) {
    struct summary summary = summarize(arena, text);
    if (summary.has_unseen_code && !summary.has_main)
        return SUBSTANCE_SMALL;
    if (!summary.does_work && summary.declarations + summary.functions <= 1)
        return SUBSTANCE_NONE;
    return summary.has_main && summary.functions == 1 ? SUBSTANCE_MAIN : SUBSTANCE_SMALL;
}

bool input_is_stdin(const char *path) {
    return matches_any(path, "- /dev/stdin /dev/fd/0 /proc/self/fd/0");
}

/* What cannot be looked at counts as empty, since it is mostly probes that come this way. */
static size_t read_stdin(const struct step *step, char *text, size_t room) {
    enum { WRITER_WAIT_MS = 100 };
    struct pollfd hangup = {STDIN_FILENO, POLLHUP, 0};
    size_t size = 0;
    if (!read_at(step->stdin_fd >= 0 ? step->stdin_fd : STDIN_FILENO, text, room, 0, &size) &&
        (poll(&hangup, 1, WRITER_WAIT_MS) < 0 || !peek_at_pipe(text, room, &size)))
        return 0;
    return size;
}

static enum substance substance_of_file(struct arena *arena, const char *path) {
    struct stat status;
    struct bytes text;
    if (stat(path, &status) != 0)
        return SUBSTANCE_LARGE;
    if (!S_ISREG(status.st_mode))
        return SUBSTANCE_NONE;
    return status.st_size < SHORT_SOURCE && read_file(arena, path, SHORT_SOURCE, &text)
               ? substance_of_text(arena, arena_copy(arena, text.data, text.size))
               : SUBSTANCE_LARGE;
}

/* Or NULL. */
static const char *source_beside(struct arena *arena, const char *object) {
    int stem = (int)(strlen(object) - strlen(path_extension(object)));
    FOR_STRINGS (extension, STRINGS(".c", ".cc", ".cpp", ".cxx")) {
        const char *path = arena_format(arena, "%.*s%s", stem, object, extension);
        if (access(path, F_OK) == 0)
            return path;
    }
    return NULL;
}

static enum substance substance_of_object(struct arena *arena, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || status.st_size >= SHORT_OBJECT)
        return SUBSTANCE_LARGE;
    const char *source = source_beside(arena, path);
    return source && substance_of_file(arena, source) == SUBSTANCE_NONE ? SUBSTANCE_NONE
                                                                        : SUBSTANCE_MAIN;
}

enum substance input_substance(const struct step *step) {
    const struct argument *input = step->command.source;
    char text[SHORT_SOURCE + 1];
    if (!input || step->command.input_count > 1)
        return SUBSTANCE_LARGE;
    if (!input_is_stdin(input->value))
        return (input->language ? substance_of_file : substance_of_object)(step->arena,
                                                                           input->value);
    size_t size = read_stdin(step, text, SHORT_SOURCE);
    text[size] = '\0';
    return size == SHORT_SOURCE ? SUBSTANCE_LARGE : substance_of_text(step->arena, text);
}

enum input_name input_name_of(const char *path) {
    const char *name = path_name(path);
    if (matches_any(name, "probe.* probe_* check.* check_* check-* try.* try_* try-* has_* have_* "
                          "test_flag* testflag* flagtest* flag_test* autotest.*"))
        return NAME_OF_PROBE;
    return matches_any(name, "*test* *conf* *tmp* temp* try* *check* *probe* has-* have-* dummy* "
                             "feature*")
               ? NAME_THROWAWAY
               : NAME_ORDINARY;
}

struct small_inputs inputs_if_small(const struct step *step) {
    enum { MOST_INPUTS = 2, SMALL_SOURCE = 4096, SMALL_OBJECT = 16384 };
    struct small_inputs inputs = {0};
    FOR_ARGUMENTS (argument, &step->command) {
        struct bytes text;
        if (argument->option->role != ROLE_INPUT)
            continue;
        if (step->command.input_count > MOST_INPUTS ||
            !read_file(step->arena, argument->value,
                       argument->language ? SMALL_SOURCE : SMALL_OBJECT, &text))
            return (struct small_inputs){0};
        inputs.have_main |= bytes_contain(text, "main");
        inputs.have_source |= argument->language != 0;
        inputs.have_throwaway_name |= input_name_of(argument->value) != NAME_ORDINARY;
    }
    return inputs;
}

/* Whether the input is an object with an ordinary name of at least that many letters. */
static bool is_named_object(const struct step *step, size_t letters) {
    const struct argument *input = step->command.source;
    const char *name = path_name(input->value);
    return !input->language && strcspn(name, ".") >= letters &&
           input_name_of(name) == NAME_ORDINARY && !matches_any(name, "main.* foo.*");
}

bool input_is_library_code(const struct step *step) {
    const char *path = step->command.source->value;
    struct bytes object;
    return is_named_object(step, 3) && read_file(step->arena, path, SHORT_OBJECT, &object) &&
           !memmem(object.data, object.size, "main", sizeof "main") &&
           !source_beside(step->arena, path);
}

bool input_is_named_program(const struct step *step) {
    return is_named_object(step, 4) && !command_find(&step->command, ROLE_OUTPUT, NULL) &&
           input_substance(step) != SUBSTANCE_NONE;
}

static const char *whole_path(const struct step *step, const char *path) {
    return path_tidy(step->arena, step->cwd ? step->cwd : "/", path);
}

/* As mktemp or a pid would give it. */
static bool has_temporary_name(const struct step *step, const char *path) {
    enum { LEAST_RANDOM_NAME = 10, PYTHONS_RANDOM_NAME = 11, LEAST_PID = 3 };
    const char *name = path_name(path), *folder = path_parent(step->arena, whole_path(step, path));
    size_t length = strcspn(name, "."), digits = 0, capitals = 0;
    for (size_t i = 0; i < length; i++) {
        digits += isdigit((unsigned char)name[i]) != 0;
        capitals += i && isupper((unsigned char)name[i]);
    }
    if (matches_any(name, ".tmp* _tmp*") ||
        (after_prefix(name, "tmp.") && strlen(name) > LEAST_RANDOM_NAME) ||
        (matches_any(name, "tmp* ztest*") &&
         (length == PYTHONS_RANDOM_NAME || digits >= LEAST_PID)))
        return true;
    return !strcmp(folder, whole_path(step, temporary_directory())) &&
           (digits >= LEAST_PID || (length >= LEAST_RANDOM_NAME && digits + capitals));
}

/* Whether both files lie in a folder that was made for them, away from where the build runs. */
static bool have_temporary_folder(const struct step *step, const char *source, const char *output) {
    struct arena *arena = step->arena;
    const char *folder = path_parent(arena, whole_path(step, source)), *name = path_name(folder);
    if (strcmp(folder, path_parent(arena, whole_path(step, output))) != 0 ||
        path_below(whole_path(step, "."), folder))
        return false;
    return after_prefix(name, ".tmp") ||
           (!strcmp(path_parent(arena, folder), whole_path(step, temporary_directory())) &&
            (after_prefix(name, "tmp") || strpbrk(name, ".0123456789")));
}

/* setuptools' has_function puts the object of /tmp/NAME.c in ./tmp, and links it to a.out. */
static bool links_temporary_object(const struct step *step, const char *source,
                                   const struct argument *output) {
    return output && !strcmp(output->value, "a.out") && *source != '/' &&
           !strcmp(path_parent(step->arena, arena_concat(step->arena, "/", source)),
                   whole_path(step, temporary_directory()));
}

bool step_uses_temporary_files(const struct step *step) {
    const char *source = step->command.source->value;
    const struct argument *output = command_find(&step->command, ROLE_OUTPUT, NULL);
    /* It is ccshim that names the output of a device pass. */
    return has_temporary_name(step, source) || links_temporary_object(step, source, output) ||
           (output && step->side != SIDE_DEVICE &&
            (has_temporary_name(step, output->value) ||
             have_temporary_folder(step, source, output->value)));
}
