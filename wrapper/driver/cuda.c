/* ccshim-nvcc: one program for CUDA sources, host sources and links. */
#include "wrapper/driver/plan.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/nvcc_words.h"
#include "wrapper/mend/libraries.h"

#include <limits.h>
#include <stdlib.h>

/* Only nvcc would add the runtime that such a link needs, or the folder that it is in. */
static bool may_link_cuda_code(const struct command *command) {
    FOR_ARGUMENTS (argument, command)
        if (!strcmp(argument->option->name, "-L") ||
            (!strcmp(argument->option->name, "-l") && strstr(argument->value, "cu")) ||
            (argument->option->role == ROLE_INPUT && file_mentions(argument->value, "cuda")))
            return true;
    return false;
}

/* nvcc would have found the toolkit's headers for a host source. */
static void add_toolkit_headers(const struct step *base, const char *self,
                                struct strvec *arguments) {
    struct compiler nvcc;
    const char *problem;
    char real[PATH_MAX];
    if (compiler_find(&base->store->memo, base->settings->of[SETTING_NVCC].text, self, &nvcc,
                      &problem) ||
        !realpath(nvcc.path, real))
        return;
    ADD_WORDS(base->arena, arguments, "-idirafter", path_tidy(base->arena, real, "../../include"));
}

static void plan_host(const struct step *base, const char *self, const struct command *command,
                      enum nvcc_route route, struct plan *plan) {
    struct strvec arguments = {0};
    for (size_t i = 0; i < command->typed.count; i++)
        if (strcmp(command->typed.items[i], "--cuda_log") != 0)
            strvec_push(base->arena, &arguments, command->typed.items[i]);
    if (route == ROUTE_EITHER && command_compiles(command))
        add_toolkit_headers(base, self, &arguments);
    plan_add(base->arena, plan, plan_host_compiler(base->settings, command), arguments, SIDE_HOST);
}

void plan_cuda(const struct step *base, const char *self, struct strvec arguments,
               struct plan *plan) {
    struct arena *arena = base->arena;
    const struct setting *host = &base->settings->of[SETTING_CXX];
    enum nvcc_route route = nvcc_route(arena, arguments);
    if (route == ROUTE_HOST || route == ROUTE_EITHER) {
        struct command command = command_parse(arena, arguments);
        if (route == ROUTE_HOST || command.mode != MODE_LINK || !may_link_cuda_code(&command)) {
            plan_host(base, self, &command, route, plan);
            return;
        }
    }
    if (route == ROUTE_CROSSTOOL)
        arguments = nvcc_from_crosstool(arena, arguments);
    if (host->origin && !getenv("NVCC_CCBIN") && !nvcc_names_host(nvcc_expand(arena, arguments)))
        arguments = nvcc_with_host(arena, arguments, host->text);
    plan_add(arena, plan, base->settings->of[SETTING_NVCC].text, arguments, SIDE_BOTH);
}
