#include "wrapper/step/native.h"

#include "cache/util/paths.h"

#include <stdlib.h>

static bool any_asks(struct strvec words) {
    for (size_t i = 0; i < words.count; i++)
        if (strstr(words.items[i], "=native"))
            return true;
    return false;
}

bool native_is_hidden(const struct step *step) {
    if (!step->opaque)
        return false;
    const struct compiler_family *family = step_family(step);
    FOR_STRINGS (name, family->flag_variables) {
        const char *flags = getenv(name);
        if (flags && strstr(flags, "=native"))
            return true;
    }
    return any_asks(step->environment.words) ||
           (family->expand && any_asks(family->expand(step->arena, step->command.typed)));
}
