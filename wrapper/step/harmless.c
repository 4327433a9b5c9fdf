#include "wrapper/step/harmless.h"

#include "wrapper/step/step.h"

struct command harmless_allow_flags(const struct step *step, struct command command) {
    const char *declared = step->settings->of[SETTING_HARMLESS_FLAGS].text;
    unsigned traits = 0;
    if (command.traits & TRAITS_OF_ONE_COMPILER)
        traits = step_compiler_has(step, PROGRAM_INTEGRATED)      ? TRAIT_PLAIN_IN_CLANG
                 : step_compiler_has(step, PROGRAM_LISTS_HEADERS) ? TRAIT_PLAIN_IN_GCC
                                                                  : 0;
    if (command.opaque && (traits || *declared))
        command_allow(step->arena, &command, traits, declared);
    return command;
}
