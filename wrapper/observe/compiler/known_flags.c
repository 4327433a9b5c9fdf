#include "wrapper/observe/compiler/known_flags.h"

static const char recording_flags[] =
    "-frecord-gcc-switches -grecord-gcc-switches -frecord-command-line -grecord-command-line";

const char *language_chosen(const struct step *step, const struct argument *source) {
    for (const struct argument *argument = source; argument-- > step->command.arguments;)
        if (argument->option->role == ROLE_LANGUAGE)
            return strcmp(argument->value, "none") != 0 ? argument->value : NULL;
    return NULL;
}

static bool is_in(const struct step *step, const struct argument *source, const char *languages,
                  const char *extensions) {
    const char *chosen = language_chosen(step, source);
    return chosen ? matches_any(chosen, languages)
                  : matches_any(path_extension(source->value), extensions);
}

bool is_header(const struct step *step, const struct argument *source) {
    return is_in(step, source, "c-header c++-header objective-c-header objective-c++-header",
                 ".h .hh .hpp .hxx .H");
}

bool is_preprocessed_first(const struct step *step, const struct argument *source) {
    return !is_in(step, source, "assembler", ".s");
}

const char *forwarded_dependency_file(const struct argument *argument) {
    const char *comma = strchr(argument->value, ',');
    return !strcmp(argument->option->name, "-Wp,") &&
                   matches_any(argument->value, "-MD,* -MMD,*") && comma[1] &&
                   !strchr(comma + 1, ',')
               ? comma + 1
               : NULL;
}

bool is_about_dependencies(const struct argument *argument) {
    return (after_prefix(argument->option->name, "-M") && argument->option->role != ROLE_MODE) ||
           forwarded_dependency_file(argument);
}

bool names_diagnostics_file(const struct argument *argument) {
    return matches_any(argument->option->name, "--serialize-diagnostics -serialize-diagnostics");
}

bool records_command(const struct step *step) {
    return step->command.opaque && count_matching(step->command.expansion.words, recording_flags);
}

struct strvec architectures_of(const struct step *step) {
    struct strvec names = {0};
    FOR_ARGUMENTS (argument, &step->command)
        if (!strcmp(argument->option->name, "-arch") && !strvec_has(names, argument->value))
            strvec_push(step->arena, &names, argument->value);
    return names;
}

static bool is_known_source(const struct step *step, const struct argument *source) {
    return source->language == LANGUAGE_C || source->language == LANGUAGE_CXX ||
           source->language == LANGUAGE_ASSEMBLY || is_header(step, source) ||
           is_in(step, source, "objective-c objective-c++", ".m .mm .M");
}

/* The option table ties these to their directory. Still, each only changes the search list, which
 * the compiler reports, or does not concern files at all. */
static const char *const harmless_here =
    "-F* -iframework* -cxx-isystem -isystem-after -stdlib++-isystem -iwithsysroot -iprefix "
    "-iwithprefix -imultilib -imultiarch -resource-dir -gcc-toolchain -ObjC -ObjC++ -fobjc-arc* "
    "-fno-objc-arc* -fobjc-exceptions -fobjc-weak -fobjc-runtime=* -fobjc-abi-version=* "
    "-fobjc-legacy-dispatch -fpascal-strings -fpch-instantiate-templates -C -CC -dD -dI -dM";

static bool is_known_flag(const struct step *step, const struct argument *argument) {
    const struct option *option = argument->option;
    const char *word = step->command.expansion.words.items[argument->first];
    if (step->command.mode != MODE_LINK &&
        (forwarded_dependency_file(argument) || names_diagnostics_file(argument) ||
         matches_any(word, recording_flags)))
        return true;
    if (option->traits & TRAIT_SIDE_OUTPUT)
        return after_prefix(word, "-gsplit-dwarf");
    if (option->traits & TRAIT_PRECOMPILED)
        return option->role == ROLE_HEADER || matches_any(argument->value, "-emit-pch");
    /* The flag for one architecture, unless it names a file or a macro. */
    if (after_prefix(option->name, "-Xarch_")) {
        struct command one = command_parse(step->arena, WORDS(step->arena, argument->value));
        enum role role = one.count == 1 ? one.arguments->option->role : ROLE_OPAQUE;
        return !one.opaque && !(one.traits & (TRAIT_SIDE_OUTPUT | TRAIT_PRECOMPILED)) &&
               (role == ROLE_PLAIN || role == ROLE_DEFINE || role == ROLE_DIRECTORY) &&
               !is_about_dependencies(one.arguments);
    }
    struct command alone = step->command;
    alone.arguments = (struct argument *)argument;
    alone.count = 1;
    return option->role == ROLE_PREFIX_MAP || matches_any(word, harmless_here) ||
           (!command_opaque_flags(step->arena, &alone, true).count &&
            !command_opaque_flags(step->arena, &alone, false).count);
}

const char *first_unknown_to_inference(const struct step *step) {
    const struct command *command = &step->command;
    if (step->environment.preloads)
        return "a preloaded library";
    if (step->environment.opaque || command->expansion.is_ambiguous || command->is_for_gpus)
        return step->opaque ? step->opaque : "code for a GPU";
    /* Most commands have nothing to look into. */
    bool has_odd_flag = command->opaque || step_has(step, TRAIT_PRECOMPILED | TRAIT_SIDE_OUTPUT);
    FOR_ARGUMENTS (argument, command) {
        bool is_input = argument->option->role == ROLE_INPUT;
        if (is_input ? *argument->value == '@' ||
                           (argument->language && !is_known_source(step, argument))
                     : has_odd_flag && !is_known_flag(step, argument))
            return command->expansion.words.items[argument->first];
    }
    return NULL;
}
