#include "wrapper/step/native.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/nvcc.h"

extern char **environ;

static bool any_asks(struct strvec words) {
    for (size_t i = 0; i < words.count; i++)
        if (strstr(words.items[i], "=native"))
            return true;
    return false;
}

bool native_is_hidden(const struct step *step) {
    if (!step->opaque)
        return false;
    if (!nvcc_is_named(step->compiler.path))
        return any_asks(step->environment.words);
    for (char **variable = environ; *variable; variable++)
        if (after_prefix(*variable, "NVCC_") && strstr(*variable, "=native"))
            return true;
    return any_asks(step->environment.words) ||
           any_asks(nvcc_expand(step->arena, step->command.typed));
}
