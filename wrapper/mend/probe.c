#include "wrapper/mend/probe.h"

#include "cache/util/paths.h"
#include "wrapper/mend/caller.h"
#include "wrapper/mend/sample.h"

#include <ctype.h>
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
    FOR_ARGUMENTS (argument, command) {
        has_libraries |=
            !strcmp(argument->option->name, "-l") || !strcmp(argument->option->name, "-Wl,");
    }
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

static bool is_null(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && is_null_device(&status);
}

static bool discards_errors(void) {
    struct stat status;
    return fstat(STDERR_FILENO, &status) == 0 && is_null_device(&status);
}

/* Named by mktemp, or with a pid; or in such a folder, which the command does not run in. */
static bool is_temporary(const struct step *step, const char *path) {
    enum { LEAST_RANDOM_NAME = 6 };
    struct arena *arena = step->arena;
    const char *cwd = step->cwd ? step->cwd : "/", *whole = path_tidy(arena, cwd, path);
    const char *name = path_name(whole), *folder = path_parent(arena, whole);
    const char *temporary = path_tidy(arena, cwd, temporary_directory());
    size_t length = strcspn(name + 1, ".") + 1, digits = 0, capitals = 0;
    for (size_t i = 0; i < length && name[i]; i++) {
        digits += isdigit((unsigned char)name[i]) != 0;
        capitals += i && isupper((unsigned char)name[i]);
    }
    if (matches_any(name, "tmp.* .tmp* _tmp*") || (after_prefix(name, "tmp") && length > 8) ||
        (after_prefix(name, "ztest") && digits) || after_prefix(path_name(folder), ".tmp"))
        return true;
    /* setuptools puts the object under the source's whole path. */
    if (!strcmp(folder, temporary) || has_suffix(folder, "/tmp"))
        return length >= LEAST_RANDOM_NAME ? digits + capitals : digits > 2;
    return !strcmp(path_parent(arena, folder), temporary) && !path_below(cwd, folder) &&
           (after_prefix(path_name(folder), "tmp") || strpbrk(path_name(folder), ".0123456789"));
}

static bool is_named_as_probe(const char *path) {
    return matches_any(path_name(path), "*probe* *check* try.* try_* try-* has_* have_* test_flag* "
                                        "testflag* flagtest* flag_test* autotest.*");
}

/* make sets MAKELEVEL for its recipes, and before version 4.4 not for $(shell ...). */
static bool is_asked_by_makefile(const struct caller *caller) {
    return caller->is_direct && matches_any(caller->nearest.name, "make gmake") &&
           !getenv("MAKELEVEL");
}

bool probe_is_likely(const struct step *step, bool by_caller) {
    const struct command *command = &step->command;
    const struct argument *output = command_find(command, ROLE_OUTPUT, NULL);
    if (output && is_null(output->value))
        return true;
    enum substance substance = sample_substance(step);
    if (substance == SUBSTANCE_LARGE)
        return false;
    const char *source = command->source->value;
    if (substance == SUBSTANCE_NONE &&
        (command->mode == MODE_CHECK || strvec_has(command->expansion.words, "-dM") ||
         (output && !strcmp(output->value, "-")) || is_named_as_probe(source)))
        return true;
    if (substance <= SUBSTANCE_MAIN &&
        (sample_is_stdin(source) || after_prefix(source, "/dev/fd/") ||
         is_temporary(step, source) || (output && is_temporary(step, output->value))))
        return true;
    if (!by_caller)
        return false;
    const struct caller *caller = caller_find();
    /* Discarded errors mean nothing if those of the whole build are. */
    if (substance <= SUBSTANCE_MAIN &&
        (is_asked_by_makefile(caller) ||
         (discards_errors() && ancestor_keeps_errors(caller->nearest.pid))))
        return true;
    return caller_is_configure(step->arena);
}

const char *probe_name(enum probe probe) {
    return probe == PROBE_FEATURE ? "feature" : probe == PROBE_TOOLCHAIN ? "toolchain" : "";
}
