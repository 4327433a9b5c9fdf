/* ccshim-nvcc: one program for CUDA sources, host sources and links. */
#include "wrapper/driver/plan.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/crosstool.h"
#include "wrapper/compiler/identity.h"
#include "wrapper/compiler/nvcc_words.h"
#include "wrapper/mend/libraries.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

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

static bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* The toolchains name their compilers in variables. Other builds use the same names for folders. */
static const char *named_by_toolchain(const struct crosstool_command *call, const char *variable) {
    const char *path = call->follows_convention ? getenv(variable) : NULL;
    return path && *path && !is_folder(path) ? path : NULL;
}

/* Of no family if there is no such compiler, which its pass then reports. */
static struct identity identify(const struct step *base, const char *self, const char *name) {
    struct compiler compiler;
    const char *problem;
    return compiler_find(&base->store->memo, name, self, &compiler, &problem)
               ? (struct identity){0}
               : identity_of(base->store, &compiler, &(struct command){0});
}

static bool is_gcc(struct identity identity) {
    return identity.family && !identity.family->takes_target;
}

/* Returns NULL, or why this gcc cannot take the command. */
static const char *check_target(struct arena *arena, const char *target, const char *name,
                                struct identity gcc) {
    return !target || crosstool_same_target(arena, target, gcc.triple)
               ? NULL
               : arena_format(arena,
                              "the command has --target=%s, but %s builds only for %s; set cc and "
                              "cxx (CCSHIM_CC, CCSHIM_CXX) to clang, or to a gcc for that target",
                              target, name, gcc.triple);
}

static const char *choose_host(const struct step *base, const struct crosstool_command *call,
                               const struct command *command) {
    const struct setting *cc = &base->settings->of[SETTING_CC];
    const char *host = plan_host_compiler(base->settings, command);
    const char *named = named_by_toolchain(call, "GCC_PATH");
    bool is_set = host == cc->text ? cc->origin : base->settings->of[SETTING_CXX].origin;
    return named && !is_set ? named : host;
}

static void plan_host(const struct step *base, const char *self,
                      const struct crosstool_command *call, const struct command *typed,
                      struct plan *plan) {
    struct arena *arena = base->arena;
    struct strvec words = crosstool_to_host(arena, call->words);
    struct command command = command_parse(arena, words);
    const char *host = choose_host(base, call, &command);
    struct identity identity =
        call->has_clang_flags ? identify(base, self, host) : (struct identity){0};
    if (is_gcc(identity)) {
        if ((plan->problem = check_target(arena, call->target, host, identity)))
            return;
        words = crosstool_for_gcc(arena, words);
    }
    /* Response files stay, unless what is in them had to change. */
    bool is_changed = !strvec_equal(words, typed->expansion.words);
    if (!is_changed) {
        words = (struct strvec){0};
        strvec_extend(arena, &words, typed->typed);
    }
    if (call->route == ROUTE_EITHER && command_compiles(&command))
        add_toolkit_headers(base, self, &words);
    plan_add(arena, plan, host, words, SIDE_HOST);
    plan->passes->needs_response_file =
        is_changed && typed->expansion.file_count && !strvec_has(words, "");
}

/* Returns NULL, with the plan's problem set, if the command names a toolkit that has none. */
static const char *choose_nvcc(const struct step *base, const struct crosstool_command *call,
                               struct plan *plan) {
    const struct setting *setting = &base->settings->of[SETTING_NVCC];
    const char *path = named_by_toolchain(call, "NVCC_PATH");
    if (setting->origin || (!path && (!call->cuda_path || !*call->cuda_path)))
        return setting->text;
    if (path || access(path = arena_concat(base->arena, call->cuda_path, "/bin/nvcc"), F_OK) == 0)
        return path;
    plan->problem = arena_format(base->arena,
                                 "--cuda-path=%s has no bin/nvcc; correct that flag, or name the "
                                 "compiler in the nvcc setting (CCSHIM_NVCC)",
                                 call->cuda_path);
    return NULL;
}

/* The host compiler that nvcc is told of by its command or its variable, or NULL. */
static const char *host_given_to_nvcc(struct arena *arena, struct strvec words) {
    const char *host = nvcc_named_host(nvcc_expand(arena, words));
    return host ? host : getenv("NVCC_CCBIN");
}

static struct strvec with_default_host(const struct step *base,
                                       const struct crosstool_command *call, struct strvec words) {
    const struct setting *cxx = &base->settings->of[SETTING_CXX];
    const char *host = cxx->origin ? cxx->text : named_by_toolchain(call, "GCC_PATH");
    return host && !host_given_to_nvcc(base->arena, words)
               ? nvcc_with_host(base->arena, words, host)
               : words;
}

static void plan_crosstool(const struct step *base, const char *self,
                           const struct crosstool_command *call, struct plan *plan) {
    struct arena *arena = base->arena;
    const char *nvcc = choose_nvcc(base, call, plan);
    if (!nvcc)
        return;
    struct strvec words = with_default_host(
        base, call, crosstool_to_nvcc(arena, call->words, identify(base, self, nvcc).version[0]));
    const char *host = host_given_to_nvcc(arena, words);
    host = !host || !*host ? "gcc" : is_folder(host) ? arena_concat(arena, host, "/gcc") : host;
    struct identity identity = identify(base, self, host);
    if (is_gcc(identity)) {
        if ((plan->problem = check_target(arena, call->target, host, identity)))
            return;
        words = crosstool_for_gcc(arena, words);
    } else if (identity.family) {
        words = crosstool_for_clang(arena, words);
    }
    plan_add(arena, plan, nvcc, nvcc_forward_host_flags(arena, words), SIDE_BOTH);
}

void plan_cuda(const struct step *base, const char *self, struct strvec arguments,
               struct plan *plan) {
    struct command command = command_parse(base->arena, arguments);
    struct crosstool_command call = crosstool_parse(base->arena, command.expansion.words);
    if (call.route == ROUTE_CROSSTOOL)
        plan_crosstool(base, self, &call, plan);
    else if (call.route == ROUTE_HOST ||
             (call.route == ROUTE_EITHER &&
              (command.mode != MODE_LINK || !may_link_cuda_code(&command))))
        plan_host(base, self, &call, &command, plan);
    else
        plan_add(base->arena, plan, base->settings->of[SETTING_NVCC].text,
                 with_default_host(base, &call, arguments), SIDE_BOTH);
}
