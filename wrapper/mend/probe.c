#include "wrapper/mend/probe.h"

#include "cache/util/paths.h"

static bool is_feature_path(const char *path) {
    return matches_any(path_name(path), "conftest conftest.* conftst* libconftest* cmTC_* "
                                        "CMakeCCompiler* CMakeCXXCompiler* sanitycheck*") ||
           ((strstr(path, "CMake") || strstr(path, "meson-private")) &&
            matches_any(path, "*CMakeFiles/CMakeTmp* *CMakeFiles/CMakeScratch* *CMakeFiles/cmTC_* "
                              "*meson-private*"));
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

const char *probe_name(enum probe probe) {
    return probe == PROBE_FEATURE ? "feature" : probe == PROBE_TOOLCHAIN ? "toolchain" : "";
}
