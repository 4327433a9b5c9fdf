#include "wrapper/step/probe_caller.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/args/words.h"
#include "wrapper/step/caller.h"

#include <stdlib.h>
#include <unistd.h>

static const char configure_scripts[] = "configure configure.* Configure config.sh";

/* Whether the process is one of these programs, or an interpreter that was given one first. */
static bool runs(struct arena *arena, const struct ancestor *process, const char *names) {
    if (matches_any(process->name, names))
        return true;
    if (!matches_any(process->name, "*sh python* perl ruby"))
        return false;
    struct strvec arguments = ancestor_list(arena, process->pid, "cmdline");
    return arguments.count > 1 && matches_any(path_name(arguments.items[1]), names);
}

static bool caller_runs(struct arena *arena, const char *names) {
    const struct caller *caller = caller_find();
    for (size_t i = 0; i < caller->between_count; i++)
        if (runs(arena, &caller->between[i], names))
            return true;
    return false;
}

bool caller_is_configure(struct arena *arena) {
    return caller_runs(arena, configure_scripts);
}

static bool is_configuring(struct arena *arena, const struct ancestor *process) {
    if (!matches_any(process->name, "cmake cmake3 ccmake cmake-gui"))
        return runs(arena, process, configure_scripts);
    struct strvec arguments = ancestor_list(arena, process->pid, "cmdline");
    return arguments.count && !count_matching(arguments, "--build --install --workflow -E -P*");
}

bool caller_is_below_configure(struct arena *arena) {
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

/* It hides the messages of the second of its two compiles. */
static bool is_run_by_libtool(struct arena *arena) {
    return caller_runs(arena, "libtool");
}

/* NULL if a build tool is calling, with only shells in between. */
static const struct ancestor *calling_script(struct arena *arena) {
    const struct caller *caller = caller_find();
    for (size_t i = 0; i < caller->between_count && !caller->is_direct; i++)
        if (!caller->between[i].is_fork)
            return is_run_by_libtool(arena) ? NULL : &caller->between[i];
    return NULL;
}

/* uv passes its script with -c. */
bool caller_sets_up_package(struct arena *arena) {
    const struct ancestor *script = calling_script(arena);
    return script &&
           (runs(arena, script, "setup.py _in_process.py Makefile.PL Build.PL extconf.rb") ||
            (after_prefix(script->name, "python") &&
             count_containing(ancestor_list(arena, script->pid, "cmdline"), "setuptools")));
}

static const char *descriptor_path(struct arena *arena, long pid, int fd) {
    return arena_format(arena, "/proc/%ld/fd/%d", pid, fd);
}

static bool is_script_with_program(struct arena *arena, const struct ancestor *process) {
    enum { SCRIPT_LIMIT = 1 << 20, SCRIPT_OF_DASH = 10, SCRIPT_OF_BASH = 255 };
    static const int descriptors[] = {SCRIPT_OF_DASH, SCRIPT_OF_BASH};
    for (size_t i = 0; i < COUNT(descriptors); i++) {
        const char *path = descriptor_path(arena, process->pid, descriptors[i]);
        struct stat link;
        struct bytes text;
        if (lstat(path, &link) == 0 && !(link.st_mode & S_IWUSR) &&
            read_file(arena, path, SCRIPT_LIMIT, &text) && bytes_contain(text, "int main"))
            return true;
    }
    return false;
}

/* The script may be one that make runs. */
bool caller_holds_program(struct arena *arena) {
    const struct caller *caller = caller_find();
    for (size_t i = 0; i < caller->between_count; i++)
        if (!caller->between[i].is_fork)
            return is_script_with_program(arena, &caller->between[i]) && !is_run_by_libtool(arena);
    return false;
}

static bool is_run_by_make(void) {
    const struct caller *caller = caller_find();
    return caller->is_direct && matches_any(caller->nearest.name, "make gmake");
}

/* make raises MAKELEVEL for its recipes, and before version 4.4 not for $(shell ...). */
enum make_call caller_make_call(struct arena *arena) {
    const char *level = getenv("MAKELEVEL");
    if (!is_run_by_make())
        return NOT_BY_MAKE;
    return level && !strvec_has(ancestor_list(arena, caller_find()->nearest.pid, "environ"),
                                arena_concat(arena, "MAKELEVEL=", level))
               ? MAKE_RECIPE
               : MAKE_SHELL_FUNCTION;
}

static bool errors_are_discarded(void) {
    struct stat status;
    return fstat(STDERR_FILENO, &status) == 0 && is_null_device(&status);
}

bool caller_discards_errors(void) {
    return errors_are_discarded() && ancestor_keeps_errors(caller_find()->nearest.pid);
}

/* Whether the process has the descriptor open for writing, to somewhere else than our stderr. */
static bool writes_elsewhere(struct arena *arena, long pid, int fd) {
    const char *path = descriptor_path(arena, pid, fd);
    struct stat link, target, ours;
    return lstat(path, &link) == 0 && link.st_mode & S_IWUSR && stat(path, &target) == 0 &&
           fstat(STDERR_FILENO, &ours) == 0 && !same_file(&target, &ours);
}

static bool diverts_errors(struct arena *arena, const struct ancestor *process) {
    /* While a shell redirects a command's streams, it keeps its own there. */
    enum { FIRST_SAVED = 10, LAST_SAVED = 13 };
    /* One that was started by a #! line has its script's name. */
    struct strvec arguments = ancestor_list(arena, process->pid, "cmdline");
    bool is_shell = arguments.count && has_suffix(arguments.items[0], "sh");
    for (int fd = FIRST_SAVED; is_shell && fd <= LAST_SAVED; fd++)
        if (writes_elsewhere(arena, process->pid, fd))
            return true;
    return writes_elsewhere(arena, process->pid, STDERR_FILENO);
}

static bool make_collects_output(void) {
    const char *flags = getenv("MAKEFLAGS");
    return flags &&
           (strstr(flags, "-Otarget") || strstr(flags, "-Oline") || strstr(flags, "-Orecurse"));
}

/* The other build tools collect the messages of every step. */
bool makefile_diverts_errors(struct arena *arena) {
    return is_run_by_make() && (errors_are_discarded() || !make_collects_output()) &&
           diverts_errors(arena, &caller_find()->nearest) && !is_run_by_libtool(arena);
}

bool script_diverts_errors(struct arena *arena) {
    const struct ancestor *script = calling_script(arena);
    return script && diverts_errors(arena, script);
}
