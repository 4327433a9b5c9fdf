/* ccshim-computecpp: a device pass that writes an integration header, and a host pass that includes
 * it. ComputeCpp puts the kernels in that header. DPC++ does not, so there three more passes wrap
 * them in an object and merge it with the host's: the result then links with any compiler. */
#include "wrapper/driver/plan.h"

#include "cache/util/paths.h"
#include "wrapper/driver/agreement.h"
#include "wrapper/mend/libraries.h"
#include "wrapper/step/preprocessor_check.h"

#include <unistd.h>

static const char of_computecpp[] = "-sycl -sycl-* -no-serial-memop -intelspirmetadata -emit-llvm";
static const char with_value[] = "-sycl-target -sycl-ih";
static const char device_only[] =
    "-fsycl* -fno-sycl* -Xs* -Xclang -mllvm --gcc-install-dir=* --gcc-toolchain=*";
static const char host_only[] =
    "-m* -Wa,* -Wl,* -B* -flto* -fsanitize* -fstack-protector* -fcf-protection* "
    "-fstack-clash-protection -fopenmp* -fprofile* --coverage -pg -gsplit-dwarf "
    "-save-temps* -target --target=* -fno-gnu-unique -fno-tree-* -fno-ipa-* -fno-lifetime-dse "
    "-fconserve-stack";
/* Of those, the ones that define no macro and change no type. */
static const char of_no_layout[] =
    "-Wa,* -Wl,* -B* -flto* -fstack-clash-protection -fprofile* --coverage -pg -gsplit-dwarf "
    "-save-temps* -fno-gnu-unique -fno-tree-* -fno-ipa-* -fno-lifetime-dse -fconserve-stack";
/* Without these the host compiler would build for another system. */
static const char of_host_system[] = "-target --target=* -m32 -m64 -mx32 -mfloat-abi=* -mabi=*";
/* These would write more files, or another kind of debug information. */
static const char not_for_listings[] =
    "-g* -flto* -fprofile* --coverage -ftest-coverage -save-temps* -fdebug-types-section "
    "-femit-struct-debug-* -fstack-usage -ftime-trace* -fdump-* -Wa,* -H -v -R*";

struct sycl {
    const struct step *base;
    struct plan *plan;
    struct command command;
    struct step device;
    const char *host, *prefix; /* The device compiler's installation. */
    bool is_dpcpp, narrow;     /* Pointers have 32 bits. */
    const char *triple;        /* The host's. */
    bool cross, host_is_clang;
    const char *source, *output;
    struct strvec for_device, for_host;
    struct strvec alignment; /* The flags that give another compile the host's largest. */
    struct strvec withheld;  /* From the device pass, of the flags that may change a type. */
};

static bool find_device_compiler(struct sycl *sycl, const char *self) {
    const struct step *base = sycl->base;
    const char *named = base->settings->of[SETTING_COMPUTECPP].text, *problem;
    struct compiler *compiler = &sycl->device.compiler;
    if (*named ? compiler_find(&base->store->memo, named, self, compiler, &problem)
               : compiler_find(&base->store->memo, "compute++", self, compiler, &problem) &&
                     compiler_find(&base->store->memo, "icpx", self, compiler, &problem)) {
        sycl->plan->problem = *named ? arena_concat(base->arena, "computecpp: ", problem)
                                     : "neither compute++ nor icpx is on PATH; name one with the "
                                       "computecpp setting (CCSHIM_COMPUTECPP)";
        return false;
    }
    sycl->is_dpcpp = matches_any(path_name(compiler->path), "*icpx* *icx* dpcpp* clang*");
    sycl->prefix = path_tidy(base->arena, file_real_path(base->arena, compiler->path), "../..");
    return true;
}

static const char *installed(const struct sycl *sycl, const char *name) {
    return path_join(sycl->base->arena, sycl->prefix, name);
}

static const char *intermediate(const struct sycl *sycl, const char *extension) {
    const char *path = path_with_extension(sycl->base->arena, sycl->output, extension);
    strvec_push(sycl->base->arena, &sycl->plan->intermediates, path);
    return path;
}

/* Of one of ComputeCpp's options, which the table does not know. */
static bool is_value(const struct command *command, const struct argument *argument) {
    return argument->first &&
           matches_any(command->expansion.words.items[argument->first - 1], with_value);
}

static void sort_flags(struct sycl *sycl) {
    struct arena *arena = sycl->base->arena;
    const struct command *command = &sycl->command;
    const char *before = "";
    FOR_ARGUMENTS (argument, command) {
        const char *word = command->expansion.words.items[argument->first];
        enum role role = argument->option->role;
        bool is_computecpp = is_value(command, argument) || matches_any(word, of_computecpp);
        bool is_replaced = matches_any(is_value(command, argument) ? before : word,
                                       "-sycl -sycl-ih -sycl-driver -emit-llvm -fsycl");
        before = word;
        if (role == ROLE_OUTPUT || role == ROLE_DEPENDENCY_FILE || is_replaced ||
            !strcmp(word, "-MP"))
            continue;
        /* DPC++ needs C++17. */
        if (sycl->is_dpcpp && after_prefix(word, "-std=") &&
            matches_any(word, "*++98 *++03 *++0x *++11 *++1y *++14")) {
            const char *newer = strstr(word, "gnu") ? "-std=gnu++17" : "-std=c++17";
            strvec_push(arena, &sycl->for_host, newer);
            strvec_push(arena, &sycl->for_device, newer);
            continue;
        }
        if (!is_computecpp && !matches_any(word, device_only))
            command_spell(arena, command, argument, &sycl->for_host);
        if (is_computecpp ? !sycl->is_dpcpp
                          : matches_any(word, device_only) || !matches_any(word, host_only))
            command_spell(arena, command, argument, &sycl->for_device);
        else if (!is_computecpp && !matches_any(word, of_no_layout))
            command_spell(arena, command, argument, &sycl->withheld);
    }
}

static const char *dependency_file_of(const struct sycl *sycl) {
    const struct argument *file = command_find(&sycl->command, ROLE_DEPENDENCY_FILE, NULL);
    if (!command_find(&sycl->command, ROLE_DEPENDENCIES, NULL))
        return NULL;
    sycl->plan->phony_targets = strvec_has(sycl->command.expansion.words, "-MP");
    return file ? file->value : path_with_extension(sycl->base->arena, sycl->output, ".d");
}

static void split_dependencies(struct sycl *sycl) {
    struct arena *arena = sycl->base->arena;
    struct plan *plan = sycl->plan;
    if (!(plan->dependency_file = dependency_file_of(sycl)))
        return;
    plan->dependency_parts =
        WORDS(arena, intermediate(sycl, ".host.d"), intermediate(sycl, ".device.d"));
    ADD_WORDS(arena, &sycl->for_host, "-MF", plan->dependency_parts.items[0]);
    ADD_WORDS(arena, &sycl->for_device, "-MF", plan->dependency_parts.items[1]);
    if (!command_find(&sycl->command, ROLE_DEPENDENCY_TARGET, NULL))
        ADD_WORDS(arena, &sycl->for_host, "-MQ", sycl->output);
}

static bool find_target(struct sycl *sycl, const char *self) {
    struct step host = *sycl->base;
    host.command = sycl->command;
    if (compiler_find(&host.store->memo, sycl->host, self, &host.compiler, &sycl->plan->problem))
        return false;
    struct identity identity = step_identity(&host);
    const char *architecture = identity.architectures.items[0];
    sycl->narrow = matches_any(architecture, "arm i386");
    sycl->cross = identity.family && strcmp(architecture, host_architecture(host.arena)) != 0;
    sycl->triple = strcmp(architecture, "i386") != 0 ? identity.triple : "i386-linux-gnu";
    sycl->host_is_clang = !strcmp(family_name(identity.family), "llvm-clang");
    sycl->alignment = agreement_flags(&host, sycl->command.expansion.words);
    strvec_extend(host.arena, &sycl->for_device, sycl->alignment);
    return true;
}

static void add_pass(const struct sycl *sycl, const char *compiler, struct strvec first,
                     struct strvec second, enum side side) {
    strvec_extend(sycl->base->arena, &first, second);
    plan_add(sycl->base->arena, sycl->plan, compiler, first, side);
}

static void add_headers(const struct sycl *sycl, const char *folder, struct strvec *words) {
    struct arena *arena = sycl->base->arena;
    if (access(installed(sycl, folder), F_OK) == 0 &&
        strcmp(installed(sycl, folder), "/usr/include") != 0)
        ADD_WORDS(arena, words, "-isystem", installed(sycl, folder));
}

/* The pass again, to write debug information to a file of its own. */
static struct listing listing_of(const struct sycl *sycl, struct pass pass, const char *extension,
                                 struct strvec flags, bool drops_withheld) {
    struct arena *arena = sycl->base->arena;
    struct command command = command_parse(arena, pass.arguments);
    const char *output = path_with_extension(arena, sycl->output, extension);
    pass.arguments = (struct strvec){0};
    if (drops_withheld)
        strvec_extend(arena, &pass.arguments, sycl->alignment);
    FOR_ARGUMENTS (argument, &command) {
        const char *word = command.expansion.words.items[argument->first];
        enum role role = argument->option->role;
        bool is_withheld = strvec_has(sycl->withheld, word) && !matches_any(word, of_host_system);
        if (role != ROLE_OUTPUT && role != ROLE_DEPENDENCIES && role != ROLE_DEPENDENCY_FILE &&
            role != ROLE_DEPENDENCY_TARGET && !matches_any(word, not_for_listings) &&
            !(drops_withheld && is_withheld))
            command_spell(arena, &command, argument, &pass.arguments);
    }
    strvec_extend(arena, &pass.arguments, flags);
    ADD_WORDS(arena, &pass.arguments, "-w", "-o", output);
    /* So that another checkout can use the result. */
    if (sycl->base->cwd)
        strvec_push(arena, &pass.arguments,
                    arena_format(arena, "-fdebug-prefix-map=%s=.", sycl->base->cwd));
    return (struct listing){pass, output};
}

/* Call with the host pass just added. `device` is DPC++'s pass without its
 * header, or all zero. */
static void add_agreement(const struct sycl *sycl, struct pass device) {
    struct arena *arena = sycl->base->arena;
    struct pass *host = &sycl->plan->passes[sycl->plan->count - 1];
    if (!sycl->withheld.count)
        return;
    struct strvec dwarf =
        WORDS(arena, "-gdwarf-4", "-gz=none", "-fno-eliminate-unused-debug-types",
              sycl->host_is_clang ? "-fstandalone-debug" : "-femit-class-debug-always");
    struct agreement *agreement = ARENA_NEW(arena, struct agreement, 1);
    *agreement = (struct agreement){sycl->source,
                                    sycl->output,
                                    sycl->is_dpcpp ? sycl->plan->header : NULL,
                                    sycl->withheld,
                                    *host,
                                    path_with_extension(arena, sycl->output, ".bc"),
                                    listing_of(sycl, *host, ".types.o", dwarf, false),
                                    .plain_host = listing_of(sycl, *host, ".types.o", dwarf, true)};
    if (device.compiler)
        agreement->device = listing_of(sycl, device, ".types.spv",
                                       WORDS(arena, "-fsycl-device-obj=spirv", "-g",
                                             "-fstandalone-debug", "-fno-sycl-early-optimizations"),
                                       false);
    host->agreement = agreement;
}

static void plan_computecpp(struct sycl *sycl, const char *header) {
    struct arena *arena = sycl->base->arena;
    struct strvec device =
        WORDS(arena, "-sycl", "-emit-llvm", "-no-serial-memop", "-sycl-compress-name");
    if (!strvec_has(sycl->for_device, "-sycl-target"))
        ADD_WORDS(arena, &device, "-sycl-target", sycl->narrow ? "spir" : "spir64");
    if (sycl->cross)
        ADD_WORDS(arena, &device, "-target", sycl->triple);
    ADD_WORDS(arena, &device, "-sycl-ih", header, "-o", intermediate(sycl, ".bc"));
    add_headers(sycl, "include", &sycl->for_device);
    add_headers(sycl, "include", &sycl->for_host);
    add_pass(sycl, sycl->device.compiler.path, device, sycl->for_device, SIDE_DEVICE);
    add_pass(sycl, sycl->host, WORDS(arena, "-include", header, "-o", sycl->output), sycl->for_host,
             SIDE_HOST);
    add_agreement(sycl, (struct pass){0});
}

/* It must parse for the device with the host's pointers, and write an object for the host. */
static bool can_cross_compile(const struct sycl *sycl, struct strvec target) {
    enum { ANSWER_LIMIT = 1 << 20 };
    struct arena *arena = sycl->base->arena;
    struct strvec parse = WORDS(arena, "-fsycl-device-only", "-dM", "-E", "-x", "c++", "-");
    struct capture capture;
    strvec_extend(arena, &parse, target);
    bool can = ask_compiler(&sycl->device, parse, &capture) &&
               bytes_contain(capture_text(&capture, STREAM_OUT, ANSWER_LIMIT),
                             sycl->narrow ? "__SIZEOF_POINTER__ 4" : "__SIZEOF_POINTER__ 8");
    capture_release(&capture);
    can = can && ask_compiler(&sycl->device,
                              WORDS(arena, arena_concat(arena, "--target=", sycl->triple), "-S",
                                    "-o", "-", "-x", "c++", "-"),
                              &capture);
    capture_release(&capture);
    if (!can)
        sycl->plan->problem = arena_format(
            arena,
            "%s cannot build kernels with %d-bit pointers for %s, the target of %s; use a device "
            "compiler that can, or a host compiler for this machine",
            sycl->device.compiler.path, sycl->narrow ? 32 : 64, sycl->triple, sycl->host);
    return can;
}

static void plan_dpcpp(struct sycl *sycl, const char *header) {
    struct arena *arena = sycl->base->arena;
    const char *icpx = sycl->device.compiler.path, *spir = sycl->narrow ? "spir" : "spir64";
    const char *bundler = installed(sycl, "bin/compiler/clang-offload-bundler");
    struct strvec target = WORDS(arena, "-fsycl", arena_concat(arena, "-fsycl-targets=", spir));
    if (sycl->cross)
        strvec_push(arena, &target, arena_concat(arena, "--target=", sycl->triple));
    if (sycl->cross && !can_cross_compile(sycl, target))
        return;
    const char *kernels = intermediate(sycl, ".bc"), *host = intermediate(sycl, ".host.o");
    const char *bundle = intermediate(sycl, ".bundle.o"),
               *wrapped = intermediate(sycl, ".device.o");

    struct strvec common = WORDS(arena, "-fsycl-device-only", "-fno-sycl-unnamed-lambda",
                                 "-Wno-unknown-warning-option");
    strvec_extend(arena, &common, target);
    strvec_extend(arena, &common, sycl->for_device);
    add_pass(
        sycl, icpx,
        WORDS(arena, "-Xclang", arena_concat(arena, "-fsycl-int-header=", header), "-o", kernels),
        common, SIDE_DEVICE);
    add_headers(sycl, "include/sycl", &sycl->for_host);
    add_headers(sycl, "include/sycl/stl_wrappers", &sycl->for_host);
    add_headers(sycl, "include", &sycl->for_host);
    add_pass(sycl, sycl->host, WORDS(arena, "-include", header, "-o", host), sycl->for_host,
             SIDE_HOST);
    /* icpx optimizes by default, but not beside -g. */
    struct strvec listed = WORDS(arena, "-O2");
    strvec_extend(arena, &listed, common);
    add_agreement(sycl, (struct pass){.compiler = icpx, .arguments = listed, .side = SIDE_DEVICE});

    const char *parts =
        arena_format(arena, "-targets=sycl-%s-unknown-unknown,host-%s", spir, sycl->triple);
    add_pass(
        sycl, access(bundler, X_OK) == 0 ? bundler : installed(sycl, "bin/clang-offload-bundler"),
        WORDS(arena, "-type=o", parts, arena_concat(arena, "--output=", bundle)),
        WORDS(arena, arena_concat(arena, "-input=", kernels), arena_concat(arena, "-input=", host)),
        SIDE_NEITHER);
    add_pass(sycl, icpx, WORDS(arena, "-fsycl-link", "-fPIC", "-w", bundle, "-o", wrapped), target,
             SIDE_NEITHER);
    add_pass(sycl, sycl->host, WORDS(arena, "-r", "-nostdlib", host, wrapped, "-o", sycl->output),
             strvec_has(sycl->for_host, "-m32") ? WORDS(arena, "-m32") : (struct strvec){0},
             SIDE_NEITHER);
}

static const char of_runtime[] = "-lComputeCpp -fsycl -sycl-driver";

static bool links_kernels(const struct command *command) {
    bool found = false;
    FOR_ARGUMENTS (argument, command) {
        if (matches_any(path_name(argument->value), "sycl libsycl.so*"))
            return false;
        found = found || (command->mode == MODE_LINK && argument->option->role == ROLE_INPUT &&
                          file_mentions(argument->value, "__sycl_register_lib"));
    }
    return found;
}

/* A link written for ComputeCpp gets DPC++'s runtime. `has_kernels` is for objects yet to be made.
 */
static void plan_host_alone(struct sycl *sycl, const char *self, bool has_kernels) {
    struct arena *arena = sycl->base->arena;
    struct strvec words = sycl->command.expansion.words, arguments = {0};
    bool wants_runtime = has_kernels || count_matching(words, of_runtime);
    bool gets_dpcpp = (wants_runtime || links_kernels(&sycl->command)) &&
                      find_device_compiler(sycl, self) && sycl->is_dpcpp;
    sycl->plan->problem = NULL;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        if (matches_any(word, with_value))
            i++;
        else if (!matches_any(
                     word,
                     "-sycl -sycl-* -no-serial-memop -intelspirmetadata --gcc-install-dir=*") &&
                 !(gets_dpcpp && matches_any(word, of_runtime)))
            strvec_push(arena, &arguments, word);
    }
    if (gets_dpcpp && sycl->command.mode == MODE_LINK)
        ADD_WORDS(arena, &arguments, installed(sycl, "lib/libsycl.so"), "-Xlinker", "-rpath",
                  "-Xlinker", installed(sycl, "lib"));
    plan_add(arena, sycl->plan, sycl->host,
             strvec_equal(arguments, words) ? sycl->command.typed : arguments, SIDE_HOST);
}

/* Compiles the source to an object beside the program, and links that in its place. */
static void plan_compile_and_link(struct sycl *sycl, const char *self,
                                  const struct argument *source) {
    struct arena *arena = sycl->base->arena;
    const char *object = arena_concat(arena, sycl->output, ".sycl.o");
    struct strvec compile = WORDS(arena, "-c", "-o", object), link = {0};
    FOR_ARGUMENTS (argument, &sycl->command) {
        const struct option *option = argument->option;
        bool is_for_link = argument != source && option->role != ROLE_LANGUAGE && option->group &&
                           !strcmp(option->group, "input") && !is_value(&sycl->command, argument);
        if (option->role != ROLE_OUTPUT && !is_for_link)
            command_spell(arena, &sycl->command, argument, &compile);
        if (argument == source)
            strvec_push(arena, &link, object);
        else if (option->role != ROLE_LANGUAGE)
            command_spell(arena, &sycl->command, argument, &link);
    }
    plan_sycl(sycl->base, self, compile, sycl->plan);
    if (sycl->plan->problem)
        return;
    ADD_WORDS(arena, &sycl->plan->intermediates, object,
              path_with_extension(arena, object, ".sycl"));
    sycl->command = command_parse(arena, link);
    plan_host_alone(sycl, self, true);
}

/* A link may have objects and libraries besides. */
static const struct argument *only_cxx_source(const struct command *command) {
    const struct argument *source = NULL;
    FOR_ARGUMENTS (argument, command) {
        if (argument->option->role != ROLE_INPUT || is_value(command, argument) ||
            (command->mode == MODE_LINK && !argument->language))
            continue;
        if (source || argument->language != LANGUAGE_CXX)
            return NULL;
        source = argument;
    }
    return source;
}

/* -Wp,-MD,FILE as -MD -MF FILE, so that each pass can be given a file of its own. */
static struct strvec with_plain_dependency_flags(struct arena *arena, struct strvec arguments) {
    struct strvec plain = {0};
    for (size_t i = 0; i < arguments.count; i++) {
        const char *word = arguments.items[i];
        struct strvec parts = matches_any(word, "-Wp,-MD,* -Wp,-MMD,*")
                                  ? strvec_split(arena, word, ',')
                                  : (struct strvec){0};
        strvec_extend(arena, &plain,
                      parts.count == 3 ? WORDS(arena, parts.items[1], "-MF", parts.items[2])
                                       : WORDS(arena, word));
    }
    return plain;
}

void plan_sycl(const struct step *base, const char *self, struct strvec arguments,
               struct plan *plan) {
    struct arena *arena = base->arena;
    arguments = with_plain_dependency_flags(arena, arguments);
    struct sycl sycl = {base, plan, command_parse(arena, arguments), *base, .is_dpcpp = false};
    const struct argument *source = only_cxx_source(&sycl.command),
                          *output = command_find(&sycl.command, ROLE_OUTPUT, NULL);
    struct stat status;
    sycl.host = source ? base->settings->of[SETTING_CXX].text
                       : plan_host_compiler(base->settings, &sycl.command);
    if (source)
        sycl.output = output ? output->value
                      : sycl.command.mode == MODE_LINK
                          ? "a.out"
                          : path_with_extension(arena, path_name(source->value), ".o");
    /* A probe's object goes nowhere, and there is no place beside it for a header. */
    if (!source || sycl.command.mode < MODE_OBJECT || !strcmp(sycl.output, "-") ||
        (stat(sycl.output, &status) == 0 && !S_ISREG(status.st_mode))) {
        plan_host_alone(&sycl, self, false);
        return;
    }
    if (sycl.command.mode == MODE_LINK) {
        plan_compile_and_link(&sycl, self, source);
        return;
    }
    if (!find_device_compiler(&sycl, self))
        return;
    if (!sycl.is_dpcpp && strvec_has(sycl.command.expansion.words, "-sycl-driver")) {
        plan_add(arena, plan, sycl.device.compiler.path, arguments, SIDE_BOTH);
        plan->dependency_file = dependency_file_of(&sycl);
        plan->dependency_parts = WORDS(arena, plan->dependency_file);
    } else if (find_target(&sycl, self)) {
        sycl.source = source->value;
        sort_flags(&sycl);
        split_dependencies(&sycl);
        plan->header = path_with_extension(arena, sycl.output, ".sycl");
        (sycl.is_dpcpp ? plan_dpcpp : plan_computecpp)(&sycl, plan->header);
    }
}
