#include "wrapper/step/native.h"

#include "cache/util/paths.h"

#include <stdlib.h>

bool native_is_hidden(const struct step *step) {
    if (!step->opaque)
        return false;
    const struct compiler_family *family = step_family(step);
    FOR_STRINGS (name, family->flag_variables) {
        const char *flags = getenv(name);
        if (flags && strstr(flags, "=native"))
            return true;
    }
    return count_containing(step->environment.words, "=native") ||
           (family->expand &&
            count_containing(family->expand(step->arena, step->command.typed), "=native"));
}
