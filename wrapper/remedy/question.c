#include "wrapper/remedy/question.h"

#include "cache/util/files.h"
#include "wrapper/step/caller.h"

#include <stdlib.h>
#include <unistd.h>

/* Whether the process is one of these programs, or an interpreter that was given one first. */
static bool runs(struct arena *arena, const struct ancestor *process, const char *names) {
    if (matches_any(process->name, names))
        return true;
    if (!matches_any(process->name, "*sh python* perl ruby"))
        return false;
    struct strvec arguments = ancestor_list(arena, process->pid, "cmdline");
    return arguments.count > 1 && matches_any(path_name(arguments.items[1]), names);
}

static bool is_configuring(struct arena *arena, const struct ancestor *process) {
    if (!matches_any(process->name, "cmake cmake3 ccmake cmake-gui"))
        return runs(arena, process, "configure configure.* Configure config.sh");
    struct strvec arguments = ancestor_list(arena, process->pid, "cmdline");
    return arguments.count && !count_matching(arguments, "--build --install --workflow -E -P*");
}

bool build_is_configuring(struct arena *arena) {
    enum { MOST_LEVELS = 16 };
    struct ancestor process = {.parent = getppid()};
    for (int level = 0; level < MOST_LEVELS && process.parent > 0; level++) {
        if (!ancestor_read(process.parent, &process))
            return false;
        if (is_configuring(arena, &process))
            return true;
    }
    return false;
}

struct sample {
    bool is_small, has_main, has_source, has_throwaway_name;
};

static struct sample sample_of(const struct step *step) {
    enum { MOST_INPUTS = 2, SHORT_SOURCE = 4096, SHORT_OBJECT = 16384 };
    struct sample sample = {.is_small = step->command.input_count <= MOST_INPUTS};
    FOR_ARGUMENTS (argument, &step->command) {
        struct bytes text;
        if (argument->option->role != ROLE_INPUT)
            continue;
        if (!sample.is_small || !read_file(step->arena, argument->value,
                                           argument->language ? SHORT_SOURCE : SHORT_OBJECT, &text))
            return (struct sample){0};
        sample.has_main |= bytes_contain(text, "main");
        sample.has_source |= argument->language != 0;
        sample.has_throwaway_name |= matches_any(path_name(argument->value),
                                                 "*test* *conf* *tmp* temp* try* *check* *probe* "
                                                 "has[_-]* have[_-]* dummy* feature*");
    }
    return sample;
}

/* Whether the process has the descriptor open for writing, to somewhere else than `ours`. */
static bool writes_elsewhere(struct arena *arena, long pid, int fd, const struct stat *ours) {
    const char *path = arena_format(arena, "/proc/%ld/fd/%d", pid, fd);
    struct stat link, target;
    return lstat(path, &link) == 0 && link.st_mode & S_IWUSR && stat(path, &target) == 0 &&
           !same_file(&target, ours);
}

static bool diverts_errors(struct arena *arena, const struct ancestor *process,
                           const struct stat *ours) {
    /* While a shell redirects a command's streams, it keeps its own there. */
    enum { FIRST_SAVED = 10, LAST_SAVED = 13 };
    for (int fd = FIRST_SAVED; has_suffix(process->name, "sh") && fd <= LAST_SAVED; fd++)
        if (writes_elsewhere(arena, process->pid, fd, ours))
            return true;
    return writes_elsewhere(arena, process->pid, STDERR_FILENO, ours);
}

/* Such a script builds libraries, so a program is a test. uv passes its script with -c. */
static bool sets_up_package(struct arena *arena, const struct ancestor *process) {
    return runs(arena, process, "setup.py _in_process.py Makefile.PL Build.PL extconf.rb") ||
           (after_prefix(process->name, "python") &&
            count_containing(ancestor_list(arena, process->pid, "cmdline"), "setuptools"));
}

static bool make_collects_output(void) {
    const char *flags = getenv("MAKEFLAGS");
    return flags &&
           (strstr(flags, "-Otarget") || strstr(flags, "-Oline") || strstr(flags, "-Orecurse"));
}

const char *question_sign(const struct step *step) {
    struct arena *arena = step->arena;
    const struct caller *caller = caller_find();
    const struct ancestor *script = NULL;
    struct sample sample = sample_of(step);
    struct stat ours;
    if (!sample.is_small || !(sample.has_main || sample.has_throwaway_name) ||
        fstat(STDERR_FILENO, &ours) != 0)
        return NULL;
    for (const struct ancestor *at = caller->between; at < caller->between + caller->between_count;
         at++) {
        /* It hides the messages of the second of its two compiles. */
        if (runs(arena, at, "libtool"))
            return NULL;
        if (!script && !at->is_fork)
            script = at;
    }
    bool discards = is_null_device(&ours);
    /* The other build tools collect the messages of every step. */
    if (caller->is_direct)
        return matches_any(caller->nearest.name, "make gmake") &&
                       (discards || !make_collects_output()) &&
                       diverts_errors(arena, &caller->nearest, &ours)
                   ? "the makefile hides its errors"
                   : NULL;
    if (script && sample.has_main && sets_up_package(arena, script))
        return "a package's setup script builds it";
    /* People also keep the errors of a real step, so the files must look the part too. */
    bool names_a_file = sample.has_source || command_find(&step->command, ROLE_OUTPUT, NULL);
    return script && (sample.has_throwaway_name || (discards && names_a_file)) &&
                   diverts_errors(arena, script, &ours)
               ? "its caller hides its errors"
               : NULL;
}
