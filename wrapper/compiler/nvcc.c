#include "wrapper/compiler/family.h"

#include "cache/trace/stamp.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/identity.h"
#include "wrapper/compiler/nvcc_stages.h"
#include "wrapper/compiler/nvcc_words.h"

#include <stdlib.h>

static struct strvec list_gpus(struct store *store, const struct compiler *compiler) {
    struct arena *arena = store->folder.arena;
    unsigned char numbers[MEMO_VALUE_SIZE] = {0};
    struct strvec names = {0};
    uint64_t version = version_of(&store->memo, compiler->path);
    struct bytes key = VARIABLE_BYTES(version);
    if (!memo_get(&store->memo, MEMO_GPUS, key, numbers, sizeof numbers)) {
        struct strvec lines =
            strvec_split(arena, identity_ask(store, compiler, "--list-gpu-arch"), '\n');
        for (size_t i = 0, count = 0; i < lines.count && count < sizeof numbers; i++) {
            const char *number = after_prefix(lines.items[i], "compute_");
            if (number)
                numbers[count++] = (unsigned char)strtoul(number, NULL, 10);
        }
        if (*numbers)
            memo_put(&store->memo, MEMO_GPUS, key, numbers, sizeof numbers);
    }
    for (size_t i = 0; i < sizeof numbers && numbers[i]; i++)
        strvec_push(arena, &names, arena_format(arena, "compute_%d", numbers[i]));
    return names;
}

static struct strvec translate(struct store *store, const struct compiler *compiler,
                               const char *what, struct strvec words, const char **warning) {
    struct arena *arena = store->folder.arena;
    struct strvec expanded = nvcc_expand(arena, words), dropped = {0}, result = expanded;
    size_t codes =
        count_matching(expanded, "-gencode* --generate-code* -arch* --gpu-architecture*");
    if (!strcmp(what, "nvcc-host-flags")) {
        /* nvcc has its own quoting, so an options file stays as it is unless it must change. */
        struct strvec outside = nvcc_forward_host_flags(arena, words);
        result = nvcc_forward_host_flags(arena, expanded);
        if (strvec_equal(result, nvcc_expand(arena, outside)))
            return outside;
    } else if (codes > 1)
        result = nvcc_drop_architectures(arena, expanded, list_gpus(store, compiler), &dropped);
    if (dropped.count)
        *warning = arena_format(
            arena,
            "%s does not support %s, so that is left out, and the result may not run on those GPUs",
            compiler->name, strvec_join(arena, dropped, ','));
    return strvec_equal(result, expanded) ? words : result;
}

static bool stops_before_link(const char *word) {
    return matches_any(
        word, "--compile -dc --device-c -dw --device-w -cubin --cubin -fatbin --fatbin -ptx --ptx");
}

static bool makes_object(const struct command *command) {
    bool compiles = command->mode == MODE_OBJECT;
    for (size_t i = 0; i < command->expansion.words.count; i++) {
        const char *word = command->expansion.words.items[i];
        if (matches_any(word, "-dlink --device-link -lib --lib"))
            return false;
        compiles |= command->mode == MODE_LINK && stops_before_link(word);
    }
    return compiles;
}

static const struct known_program programs[] = {
    {"nvcc fatbinary nvlink", "NVIDIA", 1U << PROGRAM_MULTI_PASS},
    {"cudafe++ cicc", "NVIDIA", 1U << PROGRAM_MULTI_PASS | 1U << PROGRAM_STATS_FOR_SEED},
    {"ptxas", "NVIDIA", 1U << PROGRAM_MULTI_PASS | 1U << PROGRAM_DATES_FILES},
    {0},
};

/* Those that gcc's table would take for others, and so lose sight of the source or the output. In
 * strcmp order. */
static const struct option options[] = {
    {"--output-directory", FORM_SEPARATE, ROLE_OPAQUE, 0, NULL},
    {"--output-file", FORM_SEPARATE, ROLE_OUTPUT, 0, NULL},
    {"--output-file=", FORM_JOINED, ROLE_OUTPUT, 0, NULL},
    {"-G", FORM_FLAG, ROLE_OPAQUE, 0, NULL},
    {"-o=", FORM_JOINED, ROLE_OUTPUT, 0, NULL},
    {"-objtemp", FORM_FLAG, ROLE_OPAQUE, 0, NULL},
    {"-odir", FORM_SEPARATE, ROLE_OPAQUE, 0, NULL},
    {"-odir=", FORM_JOINED, ROLE_OPAQUE, 0, NULL},
    {"-opt-info", FORM_SEPARATE, ROLE_OPAQUE, 0, NULL},
    {"-opt-info=", FORM_JOINED, ROLE_OPAQUE, 0, NULL},
    {"-optf", FORM_SEPARATE, ROLE_OPAQUE, 0, NULL},
    {"-optf=", FORM_JOINED, ROLE_OPAQUE, 0, NULL},
    {"-optix-ir", FORM_FLAG, ROLE_OPAQUE, 0, NULL},
};

/* It also takes each name in its nvcc.profile from the environment. */
static const char *const variables[] = {"CICC",
                                        "CUDA",
                                        "CUDAFE_",
                                        "EDG_",
                                        "FATBIN",
                                        "INCLUDES=",
                                        "LIBNVVM_",
                                        "LIBRARIES=",
                                        "LLVM",
                                        "NOCOLOR=",
                                        "NV",
                                        "OCG_",
                                        "PTX",
                                        "SYSTEM_INCLUDES=",
                                        "TOP=",
                                        "USR_INCLUDE=",
                                        "_HERE_=",
                                        "_SPACE_=",
                                        "_TARGET_",
                                        "_THERE_=",
                                        "compiler-bindir=",
                                        NULL};
static const char *const ignored_variables[] = {"CUDA_VISIBLE_",
                                                "NVM_",
                                                "CUDAARCHS=",
                                                "CUDACXX=",
                                                "CUDAHOSTCXX=",
                                                "CUDA_DEVICE_ORDER=",
                                                "CUDA_HOME=",
                                                "CUDA_LAUNCH_",
                                                "CUDA_MODULE_",
                                                "CUDA_VERSION=",
                                                "NVARCH=",
                                                "NVIDIA_",
                                                "NVIM",
                                                "NV_CUDA_",
                                                "NV_CUDNN_",
                                                "NV_LIB",
                                                NULL};

const struct compiler_family family_nvcc = {
    .name = "nvcc",
    .programs = programs,
    .scratch_prefix = NVCC_SCRATCH_PREFIX,
    .banners = STRINGS("Cuda compiler"),
    .number = 4,
    .rule_names = "nvcc",
    .list_gpus = list_gpus,
    .commands = "nvcc nvcc-* nvcc.*",
    .dialect = {.options = options, .option_count = COUNT(options)},
    .extension = ".cu",
    .variables = variables,
    .ignored_variables = ignored_variables,
    .flag_variables = STRINGS("NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS"),
    .has_own_syntax = true,
    .expand = nvcc_expand,
    .makes_object = makes_object,
    .stops_before_link = stops_before_link,
    .with_host = nvcc_with_host,
    .host_rejections = STRINGS("unsupported GNU version", "unsupported clang version"),
    .has_stages = true,
    .translations = "nvcc-host-flags nvcc-architectures",
    .translate = translate,
    .dry_run_flag = "--dryrun",
};

static struct strvec as_they_are(struct arena *arena, struct strvec words) {
    (void)arena;
    return words;
}

static bool always(const struct command *command) {
    (void)command;
    return true;
}

static bool never(const char *word) {
    (void)word;
    return false;
}

/* The programs that nvcc runs for device code, when each is a step of its own. */
const struct compiler_family family_nvcc_stages = {
    .name = "a stage of nvcc",
    .commands = NVCC_DEVICE_STAGES,
    .variables = variables,
    .ignored_variables = ignored_variables,
    .has_own_syntax = true,
    .expand = as_they_are,
    .makes_object = always,
    .stops_before_link = never,
};
