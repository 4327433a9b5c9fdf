#include "wrapper/compiler/crosstool.h"

#include "cache/util/paths.h"
#include "wrapper/args/command.h"
#include "wrapper/compiler/flag_lists.h"
#include "wrapper/compiler/nvcc_words.h"

/* The convention's flags about device code. */
static const char device_flags[] =
    "--cuda_log --cuda-* --no-cuda-* -nocuda* -nogpuinc -nogpulib -nvcc_options* -Xcuda-* -fcuda-* "
    "-fno-cuda-* -fgpu-* -fno-gpu-*";
/* Those that steer only clang's own search and checks of the toolkit. */
static const char only_clang_cuda[] =
    "--cuda_log --cuda-path=* --cuda-path-ignore-env --cuda-feature=+ptx* --no-cuda-version-check "
    "-nocudainc -nocudalib -nogpuinc -nogpulib";
static const char *const nvcc_spellings[][2] = {
    {"-fcuda-flush-denormals-to-zero -fgpu-flush-denormals-to-zero", "--ftz=true"},
    {"-fno-cuda-flush-denormals-to-zero -fno-gpu-flush-denormals-to-zero", "--ftz=false"},
    {"-fcuda-rdc -fgpu-rdc", "-rdc=true"},
    {"-fno-cuda-rdc -fno-gpu-rdc", "-rdc=false"},
    {"--cuda-noopt-device-debug", "-G"},
    /* nvcc would put its own -g after a later -g0. Older toolkits lack -frandom-seed. */
    {"-g -frandom-seed*", NULL},
};
/* Bazel's check that a source includes only the headers of its declared dependencies. */
static const char layering_check[] =
    "-fmodule-map-file=* -fmodule-name=* -fmodules-strict-decluse -fmodules-decluse "
    "-fmodule-map-file-home-is-cwd -fno-implicit-module-maps -fno-implicit-modules "
    "-Xclang=-fmodule-map-file-home-is-cwd";

static bool is_layering_check(const struct nvcc_cursor *at) {
    return matches_any(!strcmp(at->word, "-Xclang") && at->value ? at->value : at->word,
                       layering_check);
}

/* What gcc gets for a flag that only clang has: another word, or "" for none. Otherwise NULL. */
static const char *gcc_spelling(const struct nvcc_cursor *at) {
    if (!strcmp(at->word, "-fcolor-diagnostics"))
        return "-fdiagnostics-color=always";
    if (!strcmp(at->word, "-fno-color-diagnostics"))
        return "-fdiagnostics-color=never";
    return matches_any(at->word, "-Qunused-arguments --target=* -target") ||
                   is_warning_of_clang(at->word) || is_layering_check(at)
               ? ""
               : NULL;
}

/* The toolchains join some options to their values with a blank. A path may have more blanks. */
static void push_split(struct arena *arena, struct strvec *words, const char *word) {
    size_t length = strcspn(word, " ");
    const char *name = word[length] ? arena_copy(arena, word, length) : "";
    if (!strcmp(name, "-Wl,-Bstatic"))
        strvec_extend(arena, words, strvec_split(arena, word, ' '));
    else if (matches_any(name, "-isystem -iquote -include -F -x -nvcc_options -Xcuda-*"))
        ADD_WORDS(arena, words, name, word + length + 1);
    else
        strvec_push(arena, words, word);
}

struct crosstool_command crosstool_parse(struct arena *arena, struct strvec expanded) {
    struct crosstool_command command = {0};
    bool is_cuda = false, needs_nvcc = false, needs_host = false;
    for (struct nvcc_cursor at = {.words = expanded}; nvcc_advance(&at);)
        if (at.value)
            nvcc_copy_option(arena, &command.words, &at);
        else
            push_split(arena, &command.words, at.word);
    for (struct nvcc_cursor at = {.words = command.words}; nvcc_advance(&at);) {
        const char *language = nvcc_language_in(&at), *value;
        is_cuda |= language && !strcmp(language, "cuda");
        needs_nvcc |= nvcc_is_own_option(&at) || (language && !strcmp(language, "cu")) ||
                      (*at.word != '-' && has_suffix(at.word, ".cu"));
        needs_host |= nvcc_is_gcc_style(&at) || matches_any(at.word, "-std=gnu* -print-* -dump*");
        command.follows_convention |= is_cuda || matches_any(at.word, device_flags);
        command.has_clang_flags |= gcc_spelling(&at) != NULL;
        if ((value = nvcc_value_of(&at, "--cuda-path", NULL)))
            command.cuda_path = value;
        if ((value = nvcc_value_of(&at, "-target", "--target")))
            command.target = value;
    }
    if (is_cuda || needs_nvcc)
        command.route = command.follows_convention ? ROUTE_CROSSTOOL : ROUTE_NVCC;
    else
        command.route = needs_host || command.follows_convention ? ROUTE_HOST : ROUTE_EITHER;
    return command;
}

struct strvec crosstool_to_host(struct arena *arena, struct strvec words) {
    struct strvec result = {0};
    /* Here the host compiler builds device code itself. */
    bool offloads = count_matching(words, "-fopenmp-targets=* --offload-* -fsycl*");
    for (struct nvcc_cursor at = {.words = words}; nvcc_advance(&at);)
        if (!matches_any(at.word, offloads ? "--cuda_log" : device_flags))
            nvcc_copy_option(arena, &result, &at);
    return result;
}

/* GPU architectures, by number: "80", "90a". */
struct gpus {
    struct strvec binary, ptx;
    bool all_have_ptx; /* Except those in `no_ptx`. */
    struct strvec no_ptx;
};

static void set_member(struct arena *arena, struct strvec *set, const char *item, bool is_member) {
    if (is_member && !strvec_has(*set, item))
        strvec_push(arena, set, item);
    if (is_member)
        return;
    struct strvec rest = {0};
    for (size_t i = 0; i < set->count && strcmp(item, "all") != 0; i++)
        if (strcmp(set->items[i], item) != 0)
            strvec_push(arena, &rest, set->items[i]);
    *set = rest;
}

/* As in clang, a later flag overrides an earlier one. Returns false for any other kind of flag. */
static bool take_gpu_flag(struct arena *arena, const struct nvcc_cursor *at, struct gpus *gpus) {
    bool is_ptx = matches_any(at->word, "--cuda-include-ptx=* --no-cuda-include-ptx=*");
    if (!is_ptx && !matches_any(at->word, "--cuda-gpu-arch=* --no-cuda-gpu-arch=* "
                                          "--offload-arch=* --no-offload-arch=*"))
        return false;
    bool is_wanted = !after_prefix(at->word, "--no-");
    struct strvec names = strvec_split(arena, strchr(at->word, '=') + 1, ',');
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        const char *number = strchr(name, '_') ? strchr(name, '_') + 1 : name;
        if (is_ptx && !strcmp(name, "all")) {
            gpus->all_have_ptx = is_wanted;
            gpus->no_ptx = (struct strvec){0};
        } else if (is_ptx) {
            set_member(arena, &gpus->ptx, number, is_wanted);
            set_member(arena, &gpus->no_ptx, number, !is_wanted);
        } else {
            set_member(arena, &gpus->binary, number, is_wanted);
        }
        if (!is_wanted)
            set_member(arena, &gpus->ptx, number, false);
    }
    return true;
}

static void add_gencodes(struct arena *arena, struct strvec *words, struct strvec numbers,
                         const char *kind) {
    for (size_t i = 0; i < numbers.count; i++)
        strvec_push(arena, words,
                    arena_format(arena, "-gencode=arch=compute_%s,code=%s_%s", numbers.items[i],
                                 kind, numbers.items[i]));
}

static void add_gpus(struct arena *arena, struct strvec *words, struct gpus *gpus) {
    for (size_t i = 0; i < gpus->binary.count && gpus->all_have_ptx; i++)
        if (!strvec_has(gpus->no_ptx, gpus->binary.items[i]))
            set_member(arena, &gpus->ptx, gpus->binary.items[i], true);
    add_gencodes(arena, words, gpus->binary, "sm");
    add_gencodes(arena, words, gpus->ptx, "compute");
}

static bool take_respelled_flag(struct arena *arena, const char *word, struct strvec *result) {
    for (size_t i = 0; i < COUNT(nvcc_spellings); i++) {
        if (!matches_any(word, nvcc_spellings[i][0]))
            continue;
        if (nvcc_spellings[i][1])
            strvec_push(arena, result, nvcc_spellings[i][1]);
        else
            nvcc_pass_to_host(arena, result, word);
        return true;
    }
    return false;
}

/* Returns false if the option is to be copied as it is. */
static bool take_option(struct arena *arena, const struct nvcc_cursor *at, struct strvec *result) {
    const char *value;
    if ((value = nvcc_value_of(at, "-nvcc_options", NULL))) {
        strvec_push(
            arena, result,
            arena_concat(arena, strcmp(value, "relaxed-constexpr") ? "--" : "--expt-", value));
    } else if ((value = nvcc_value_of(at, "-Xcuda-fatbinary", NULL))) {
        strvec_push(arena, result, arena_concat(arena, "--fatbin-options=", value));
    } else if ((value = nvcc_value_of(at, "-Xcuda-ptxas", NULL))) {
        strvec_push(arena, result, arena_concat(arena, "--ptxas-options=", value));
    } else if (((value = after_prefix(at->word, "-isystem")) ||
                (value = after_prefix(at->word, "-include"))) &&
               *value && *value != '=') {
        strvec_push(arena, result, arena_copy(arena, at->word, (size_t)(value - at->word)));
        strvec_push(arena, result, value);
    } else if (after_prefix(at->word, "-D")) {
        /* The host compiler preprocesses for every pass, so this way is as good, and can be quoted.
         */
        value = arena_concat(arena, at->word, at->value ? at->value : "");
        if (strpbrk(value, "$`\\"))
            nvcc_pass_to_host(arena, result, value);
        else
            strvec_push(arena, result, escape_each(arena, value, ",", "\\"));
    } else {
        /* The files that nvcc generates and includes would fail the layering check. */
        return take_respelled_flag(arena, at->word, result) ||
               matches_any(at->word, only_clang_cuda) || is_layering_check(at);
    }
    return true;
}

/* nvcc warns of each repeat of these, where gcc takes the last in silence. */
static bool is_overridden(struct nvcc_cursor at) {
    static const char *const kinds[] = {"-std -std=* --std=*",
                                        "-O -O0 -O1 -O2 -O3 -Os -Og -Oz -Ofast"};
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (matches_any(at.word, kinds[i])) {
            while (nvcc_advance(&at))
                if (matches_any(at.word, kinds[i]))
                    return true;
            return false;
        }
    return false;
}

/* Adds an option of the form NAME=VALUE, unless the command gives it a value itself. */
static void add_default(struct arena *arena, struct strvec *words, const char *name,
                        const char *value) {
    if (!count_matching(*words, arena_format(arena, "-%s* --%s*", name, name)))
        strvec_push(arena, words, arena_format(arena, "--%s=%s", name, value));
}

struct strvec crosstool_to_nvcc(struct arena *arena, struct strvec words, unsigned major_version) {
    struct command command = command_parse(arena, words);
    struct gpus gpus = {0};
    /* The last two allow what clang's CUDA always allows. */
    struct strvec result = WORDS(arena, "-Xcompiler=-fPIC", "-D_FORCE_INLINES", "-I.",
                                 "--expt-extended-lambda", "--expt-relaxed-constexpr");
    /* With only objects to link, "-x cu" would have nvcc compile them. */
    bool has_source = false;
    FOR_ARGUMENTS (argument, &command)
        has_source |= argument->option->role == ROLE_INPUT &&
                      (extension_is_c(argument->value) || has_suffix(argument->value, ".cu"));
    for (struct nvcc_cursor at = {.words = words}; nvcc_advance(&at);)
        if (!take_gpu_flag(arena, &at, &gpus) && !take_option(arena, &at, &result) &&
            !is_overridden(at) &&
            (has_source || command.mode != MODE_LINK || !nvcc_language_in(&at)))
            nvcc_copy_option(arena, &result, &at);
    add_gpus(arena, &result, &gpus);
    /* CUDA 13 would hide kernels from other files and libraries, as 12 and clang do not. */
    if (major_version >= 13) {
        add_default(arena, &result, "device-entity-has-hidden-visibility", "false");
        add_default(arena, &result, "static-global-template-stub", "false");
    }
    return result;
}

struct strvec crosstool_for_gcc(struct arena *arena, struct strvec words) {
    struct strvec result = {0};
    for (struct nvcc_cursor at = {.words = words}; nvcc_advance(&at);) {
        const char *spelling = gcc_spelling(&at);
        if (!spelling)
            nvcc_copy_option(arena, &result, &at);
        else if (*spelling)
            strvec_push(arena, &result, spelling);
    }
    return result;
}

struct strvec crosstool_for_clang(struct arena *arena, struct strvec words) {
    /* nvcc gives every flag to each of its runs of clang, which would warn of the unused ones. The
     * toolchains never give it warning options, so they may be a newer clang's. */
    struct strvec result = WORDS(arena, "-allow-unsupported-compiler", "-Qunused-arguments",
                                 "-Wno-unknown-warning-option");
    for (struct nvcc_cursor at = {.words = words}; nvcc_advance(&at);)
        if (!matches_any(at.word, "-Qunused-arguments -fno-canonical-system-headers"))
            nvcc_copy_option(arena, &result, &at);
    return result;
}

/* The triple without its vendor, and with the usual names of its architecture and C library. */
static const char *plain_triple(struct arena *arena, const char *triple) {
    const char *machine = arena_copy(arena, triple, strcspn(triple, "-"));
    const char *system = strstr(triple, "-linux");
    if (!system)
        return triple;
    return arena_concat(arena,
                        !strcmp(machine, "amd64")   ? "x86_64"
                        : !strcmp(machine, "arm64") ? "aarch64"
                                                    : machine,
                        strcmp(system, "-linux") ? system : "-linux-gnu");
}

bool crosstool_same_target(struct arena *arena, const char *one, const char *other) {
    return !strcmp(plain_triple(arena, one), plain_triple(arena, other));
}
