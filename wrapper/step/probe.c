#include "wrapper/step/probe.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/flag_lists.h"
#include "wrapper/step/ancestor.h"
#include "wrapper/step/caller.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

/* Of autoconf, SCons, CMake, Meson, cargo's cc, pybind11, numpy, QEMU and libvpx. */
static const char feature_files[] =
    "conftest conftest.* conftest_* conftst* libconftest* cmTC_* CMakeCCompiler* CMakeCXXCompiler* "
    "sanitycheck* flag_check.* flagcheck.* _configtest* qemu-conf.* vpx-conf-*";

/* Of CMake, Meson, SCons, waf, ffmpeg and qmake. Most paths fail the first, quick test. */
static bool is_feature_path(const char *path) {
    return matches_any(path_name(path), feature_files) ||
           ((strstr(path, "CMake") || strstr(path, "meson-private") || strstr(path, "conf")) &&
            matches_any(path, "*CMakeFiles/CMakeTmp* *CMakeFiles/CMakeScratch* *CMakeFiles/cmTC_* "
                              "*meson-private* *.sconf_temp/* *conf_check_* */ffconf.* "
                              "*/config.tests/*"));
}

enum probe probe_of(const struct step *step) {
    const struct command *command = &step->command;
    const struct argument *output = command_find(command, ROLE_OUTPUT, NULL);
    const char *cwd = step->cwd ? step->cwd : "";
    const char *source = command->source ? command->source->value : "";
    bool has_libraries = false;
    if (step->stage)
        return PROBE_NONE;
    FOR_ARGUMENTS (argument, command)
        has_libraries |=
            !strcmp(argument->option->name, "-l") || !strcmp(argument->option->name, "-Wl,");
    if (strstr(path_name(cwd), "local_config_cc") || has_suffix(source, "tools/cpp/empty.cc") ||
        (!strcmp(path_name(source), "empty.cc") && output &&
         !strcmp(path_name(output->value), "null")) ||
        (!strcmp(source, "-") && command->mode == MODE_PREPROCESS &&
         strvec_has(command->expansion.words, "-v")) ||
        (!command->source && !(output && has_libraries)))
        return PROBE_TOOLCHAIN;
    if (!strcmp(source, "/dev/null") || is_feature_path(source) ||
        (output && is_feature_path(output->value)) ||
        is_feature_path(arena_concat(step->arena, cwd, "/")))
        return PROBE_FEATURE;
    return PROBE_NONE;
}

enum { SHORT_SOURCE = 2048, SHORT_OBJECT = 4096 };

/* How much code a source has. A probe compiles a program that does nothing useful. */
enum substance {
    SUBSTANCE_NONE,  /* It is empty, or has one variable, or one function that only returns. */
    SUBSTANCE_MAIN,  /* It is short, and main is its only function. */
    SUBSTANCE_SMALL, /* It is short. */
    SUBSTANCE_LARGE, /* Or unreadable, or one of several. */
};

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

static bool sample_is_stdin(const char *path) {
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

static bool has_source_beside(struct arena *arena, const char *object) {
    int stem = (int)(strlen(object) - strlen(path_extension(object)));
    FOR_STRINGS (extension, STRINGS(".c", ".cc", ".cpp", ".cxx"))
        if (access(arena_format(arena, "%.*s%s", stem, object, extension), F_OK) == 0)
            return true;
    return false;
}

/* A probe's object has a main, or else the source that was just written for it. */
static bool is_library_code(const struct step *step, const struct argument *input) {
    struct bytes object;
    return !input->language && read_file(step->arena, input->value, SHORT_OBJECT, &object) &&
           !memmem(object.data, object.size, "main", sizeof "main") &&
           !has_source_beside(step->arena, input->value);
}

/* Takes nothing away from stdin. */
static enum substance sample_substance(const struct step *step) {
    const struct argument *source = step->command.source;
    char text[SHORT_SOURCE + 1];
    struct stat status;
    size_t size = 0;
    if (!source || step->command.input_count > 1)
        return SUBSTANCE_LARGE;
    if (sample_is_stdin(source->value)) {
        size = read_stdin(step, text, SHORT_SOURCE);
    } else if (stat(source->value, &status) != 0) {
        return SUBSTANCE_LARGE;
    } else if (!source->language) {
        return status.st_size < SHORT_OBJECT ? SUBSTANCE_MAIN : SUBSTANCE_LARGE;
    } else if (S_ISREG(status.st_mode)) {
        int fd =
            status.st_size < SHORT_SOURCE ? open_regular(AT_FDCWD, source->value, &status) : -1;
        if (fd < 0 || !read_at(fd, text, SHORT_SOURCE, 0, &size))
            size = SHORT_SOURCE;
        close_fd(&fd);
    }
    text[size] = '\0';
    return size == SHORT_SOURCE ? SUBSTANCE_LARGE : substance_of_text(step->arena, text);
}

static bool is_null(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && is_null_device(&status);
}

static bool discards_errors(void) {
    struct stat status;
    return fstat(STDERR_FILENO, &status) == 0 && is_null_device(&status);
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

static bool uses_temporary_files(const struct step *step, const char *source,
                                 const struct argument *output) {
    /* It is ccshim that names the output of a device pass. */
    return has_temporary_name(step, source) ||
           (output && step->side != SIDE_DEVICE &&
            (has_temporary_name(step, output->value) ||
             have_temporary_folder(step, source, output->value)));
}

static bool is_named_as_probe(const char *path) {
    return matches_any(
        path_name(path),
        "probe.* probe_* check.* check_* check-* try.* try_* try-* has_* have_* test_flag* "
        "testflag* flagtest* flag_test* autotest.*");
}

/* A probe that links in a step of its own names its output, or gives its object a throwaway name.
 */
static bool links_named_program(const struct argument *input, const struct argument *output) {
    enum { LONGEST_THROWAWAY = 3 };
    const char *name = path_name(input->value);
    return !input->language && !output && strcspn(name, ".") > LONGEST_THROWAWAY &&
           !is_named_as_probe(name) &&
           !matches_any(name, "*test* *conf* *tmp* temp* main.* dummy*");
}

/* setuptools' has_function puts the object of /tmp/NAME.c in ./tmp, and links it to a.out. */
static bool links_temporary_object(const struct step *step, const char *source,
                                   const struct argument *output) {
    return output && !strcmp(output->value, "a.out") && *source != '/' &&
           !strcmp(path_parent(step->arena, arena_concat(step->arena, "/", source)),
                   whole_path(step, temporary_directory()));
}

static bool is_run_by_make(const struct caller *caller) {
    return caller->is_direct && matches_any(caller->nearest.name, "make gmake");
}

/* make raises MAKELEVEL for its recipes, and before version 4.4 not for $(shell ...). */
static bool is_in_recipe(struct arena *arena, const struct caller *caller) {
    const char *level = getenv("MAKELEVEL");
    return level && !strvec_has(ancestor_list(arena, caller->nearest.pid, "environ"),
                                arena_concat(arena, "MAKELEVEL=", level));
}

bool probe_is_likely(const struct step *step, bool by_caller) {
    const struct command *command = &step->command;
    const struct argument *output = command_find(command, ROLE_OUTPUT, NULL);
    if (output && is_null(output->value))
        return true;
    enum substance substance = sample_substance(step);
    /* Makefiles list dependencies by $(shell ...) too. */
    if (substance == SUBSTANCE_LARGE || strvec_has(command->expansion.words, "-MM") ||
        strvec_has(command->expansion.words, "-M"))
        return false;
    const char *source = command->source->value;
    if (substance == SUBSTANCE_NONE &&
        (is_null(source) || command->mode == MODE_CHECK ||
         strvec_has(command->expansion.words, "-dM") || (output && !strcmp(output->value, "-")) ||
         is_named_as_probe(source)))
        return true;
    if (substance <= SUBSTANCE_MAIN &&
        (sample_is_stdin(source) || after_prefix(source, "/dev/fd/") ||
         uses_temporary_files(step, source, output) ||
         links_temporary_object(step, source, output)))
        return true;
    if (!by_caller)
        return false;
    const struct caller *caller = caller_find();
    bool is_recipe = is_run_by_make(caller) && is_in_recipe(step->arena, caller);
    if (substance <= SUBSTANCE_MAIN && is_run_by_make(caller) && !is_recipe)
        return true;
    /* Discarded errors mean nothing if those of the whole build are. */
    if (substance <= (is_recipe ? SUBSTANCE_NONE : SUBSTANCE_MAIN) && discards_errors() &&
        ancestor_keeps_errors(caller->nearest.pid) && !is_library_code(step, command->source) &&
        !links_named_program(command->source, output))
        return true;
    return caller_is_configure(step->arena);
}

bool probe_checks_one_flag(const struct step *step) {
    const struct command *command = &step->command;
    const struct strvec words = command->expansion.words;
    if (command->mode != MODE_OBJECT || words.count != 3 || !command->source ||
        strcspn(command->source->value, ".") != 1)
        return false;
    for (size_t i = 0; i < words.count; i++)
        if (flag_list_has(flag_list_named("clang-only"), words.items[i]) ||
            flag_list_has(flag_list_named("gcc-only"), words.items[i]))
            return sample_substance(step) != SUBSTANCE_LARGE;
    return false;
}

const char *probe_name(enum probe probe) {
    return probe == PROBE_FEATURE ? "feature" : probe == PROBE_TOOLCHAIN ? "toolchain" : "";
}
