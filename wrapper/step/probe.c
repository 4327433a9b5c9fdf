#include "wrapper/step/probe.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/flag_lists.h"
#include "wrapper/step/probe_caller.h"
#include "wrapper/step/probe_input.h"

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

static bool is_null(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && is_null_device(&status);
}

static const struct argument *output_of(const struct step *step) {
    return command_find(&step->command, ROLE_OUTPUT, NULL);
}

static bool discards_output(const struct step *step) {
    return output_of(step) && is_null(output_of(step)->value);
}

static bool only_inspects(const struct step *step) {
    const struct command *command = &step->command;
    return is_null(command->source->value) || command->mode == MODE_CHECK ||
           strvec_has(command->expansion.words, "-dM") ||
           (output_of(step) && !strcmp(output_of(step)->value, "-"));
}

static bool is_named_as_probe(const struct step *step) {
    return input_name_of(step->command.source->value) == NAME_OF_PROBE;
}

static bool reads_stream(const struct step *step) {
    const char *source = step->command.source->value;
    return input_is_stdin(source) || after_prefix(source, "/dev/fd/");
}

/* `cc FLAG -c t.c` and no more, with a flag that only gcc or only clang has. */
static bool checks_one_flag(const struct step *step) {
    const struct command *command = &step->command;
    const struct strvec words = command->expansion.words;
    if (command->mode != MODE_OBJECT || words.count != 3 ||
        strcspn(command->source->value, ".") != 1)
        return false;
    for (size_t i = 0; i < words.count; i++)
        if (flag_list_has(flag_list_named("clang-only"), words.items[i]) ||
            flag_list_has(flag_list_named("gcc-only"), words.items[i]))
            return true;
    return false;
}

static bool is_in_shell_function(const struct step *step) {
    return caller_make_call(step->arena) == MAKE_SHELL_FUNCTION;
}

static bool has_errors_discarded(const struct step *step) {
    return caller_discards_errors() && !input_is_library_code(step);
}

static bool script_discards_errors(const struct step *step) {
    return has_errors_discarded(step) && caller_make_call(step->arena) != MAKE_RECIPE;
}

/* A quiet link of a small program is also how a script builds one that lacks a library. */
static bool script_discards_errors_of_trial(const struct step *step) {
    return script_discards_errors(step) && !input_is_named_program(step);
}

static bool is_run_by_configure(const struct step *step) {
    return caller_is_configure(step->arena);
}

static bool is_below_configure(const struct step *step) {
    return caller_is_below_configure(step->arena);
}

static bool makefile_hides_errors(const struct step *step) {
    return makefile_diverts_errors(step->arena);
}

static bool is_program_of_setup(const struct step *step) {
    return caller_sets_up_package(step->arena) && inputs_if_small(step).have_main;
}

/* People also keep the errors of a real step, so the files must look the part too. */
static bool script_hides_errors(const struct step *step) {
    struct small_inputs inputs = inputs_if_small(step);
    return script_diverts_errors(step->arena) &&
           (inputs.have_throwaway_name ||
            (caller_discards_errors() && (inputs.have_source || output_of(step))) ||
            (inputs.have_source && inputs.have_main && caller_holds_program(step->arena)));
}

static bool links_program_of_script(const struct step *step) {
    return step->command.mode == MODE_LINK && step->command.source->language &&
           caller_holds_program(step->arena);
}

/* What the inputs must be for a sign to count. */
enum inputs {
    NEVER,
    IDLE_PROGRAM, /* Both IDLE and PROGRAM. */
    IDLE,         /* SUBSTANCE_NONE. */
    MAIN,         /* Up to SUBSTANCE_MAIN. */
    SHORT,        /* Up to SUBSTANCE_SMALL. */
    PROGRAM,      /* Small, with a main or a throwaway name. */
    ANY,
};

static const struct sign {
    bool (*is_shown)(const struct step *step);
    enum inputs needed_for[ALTERATION_COUNT];
    bool is_in_caller;
    const char *doubt;
} signs[] = {
    {discards_output, {ANY, ANY, ANY}, false, ""},
    {only_inspects, {IDLE, IDLE, IDLE}, false, ""},
    {is_named_as_probe, {IDLE, IDLE, IDLE}, false, ""},
    {reads_stream, {MAIN, MAIN, MAIN}, false, ""},
    {step_uses_temporary_files, {MAIN, MAIN, MAIN}, false, ""},
    {checks_one_flag, {NEVER, SHORT, NEVER}, false, ""},
    {is_in_shell_function, {MAIN, MAIN, MAIN}, true, ""},
    {has_errors_discarded, {IDLE, IDLE, IDLE}, true, ""},
    {script_discards_errors, {MAIN, MAIN, NEVER}, true, ""},
    {script_discards_errors_of_trial, {NEVER, NEVER, MAIN}, true, ""},
    {is_run_by_configure, {SHORT, SHORT, ANY}, true, ""},
    {is_below_configure, {NEVER, IDLE_PROGRAM, ANY}, true, ""},
    {makefile_hides_errors, {NEVER, IDLE_PROGRAM, PROGRAM}, true, "the makefile hides its errors"},
    {is_program_of_setup,
     {NEVER, IDLE_PROGRAM, PROGRAM},
     true,
     "a package's setup script builds it"},
    {script_hides_errors, {NEVER, IDLE_PROGRAM, PROGRAM}, true, "its caller hides its errors"},
    {links_program_of_script,
     {NEVER, NEVER, MAIN},
     true,
     "the calling script seems to have written it"},
};

static bool is_small_program(const struct step *step) {
    struct small_inputs inputs = inputs_if_small(step);
    return inputs.have_main || inputs.have_throwaway_name;
}

static bool inputs_are(const struct step *step, enum substance substance, enum inputs needed) {
    switch (needed) {
    case IDLE_PROGRAM:
        return substance == SUBSTANCE_NONE && is_small_program(step);
    case IDLE:
        return substance == SUBSTANCE_NONE;
    case MAIN:
        return substance <= SUBSTANCE_MAIN;
    case SHORT:
        return substance <= SUBSTANCE_SMALL;
    case PROGRAM:
        return is_small_program(step);
    default:
        return needed == ANY;
    }
}

const char *probe_sign(const struct step *step, enum alteration alteration, bool by_caller) {
    /* Makefiles list dependencies by $(shell ...) too. */
    enum substance substance = count_matching(step->command.expansion.words, "-M -MM")
                                   ? SUBSTANCE_LARGE
                                   : input_substance(step);
    for (const struct sign *sign = signs; sign < signs + COUNT(signs); sign++)
        if ((by_caller || !sign->is_in_caller) &&
            inputs_are(step, substance, sign->needed_for[alteration]) && sign->is_shown(step))
            return sign->doubt;
    return NULL;
}

const char *probe_name(enum probe probe) {
    return probe == PROBE_FEATURE ? "feature" : probe == PROBE_TOOLCHAIN ? "toolchain" : "";
}
