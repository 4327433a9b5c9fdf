#include "wrapper/args/forwarded.h"

#include "cache/util/paths.h"

struct operand {
    const char *patterns;
    enum role role;
    unsigned traits;
};

static const struct operand unknown = {NULL, ROLE_OPAQUE, TRAIT_UNKNOWN};

/* Options of clang -cc1 that take the next operand, with the role and traits of that operand. */
static const struct operand frontend_pairs[] = {
    {"-include", ROLE_HEADER, 0},
    {"-imacros", ROLE_HEADER, TRAIT_MACROS},
    {"-include-pch", ROLE_HEADER, TRAIT_PRECOMPILED},
    {"-I -iquote", ROLE_DIRECTORY, 0},
    {"-idirafter -isystem", ROLE_DIRECTORY, TRAIT_SYSTEM},
    {"-fdebug-compilation-dir", ROLE_PLAIN, TRAIT_HIDES_CWD},
    {"-default-function-attr -exception-model -fbracket-depth -ferror-limit -function-alignment "
     "-mfloat-abi -mfpmath -mregparm -mrelocation-model -mthread-model -pic-level -stack-protector "
     "-stack-protector-buffer-size -target-abi -target-cpu -target-feature -tune-cpu",
     ROLE_PLAIN, 0},
    {"-add-plugin -load -plugin -plugin-arg-*", ROLE_OPAQUE, TRAIT_SCRIPTED},
    {0},
};

/* Its options of one word. It shares most of those that start with -f or -W with the driver. */
static const struct operand frontend_flags[] = {
    {"-D* -U* --crel --dependent-lib=* --linker-option=* -cfguard -cfguard-no-checks "
     "-clear-ast-before-backend -disable-O0-optnone -disable-free -disable-lifetime-markers "
     "-disable-llvm-optzns -disable-llvm-passes -disable-llvm-verifier -disable-red-zone "
     "-discard-value-names -enable-noundef-analysis -fallow-half-arguments-and-returns "
     "-fallow-pch-with-compiler-errors -fallow-pch-with-different-modules-cache-path "
     "-fallow-pcm-with-compiler-errors -fcuda-allow-variadic-functions -fdefault-calling-conv=* "
     "-fdeprecated-macro -fexternc-nounwind -fforbid-guard-variables -flto-visibility-public-std "
     "-fmerge-functions -fmodule-file-home-is-cwd -fmodule-map-file-home-is-cwd "
     "-fmodules-local-submodule-visibility -fnative-half-arguments-and-returns -fnative-half-type "
     "-fno-deprecated-macro -fno-math-builtin -fno-pch-timestamp -fno-signed-wchar "
     "-fno-use-ctor-homing -fno-validate-pch -fno-wchar -fpass-by-value-is-noalias -fsigned-wchar "
     "-ftype-visibility=* -fuse-ctor-homing -fwchar-type=* -mconstructor-aliases "
     "-menable-no-infs -menable-no-nans -mframe-pointer=* -mnoexecstack -mreassociate "
     "-mrelax-relocations=* -new-struct-path-tbaa -no-enable-noundef-analysis -no-implicit-float "
     "-no-opaque-pointers -no-pointer-tbaa -no-struct-path-tbaa -nostdsysteminc -opaque-pointers "
     "-pointer-tbaa -relaxed-aliasing -vectorize-loops -vectorize-slp",
     ROLE_PLAIN, 0},
    {"-debug-forward-template-params -debug-info-kind=* -debugger-tuning=* -dwarf-version=*",
     ROLE_PLAIN, TRAIT_DEBUG},
    {"-building-pch-with-obj -emit-header-unit -emit-module -emit-module-interface -emit-pch "
     "-emit-reduced-module-interface -fmodule-format=* -fmodules-codegen -fmodules-debuginfo "
     "-fmodules-embed-* -fmodules-hash-content -pch-through-*",
     ROLE_OPAQUE, TRAIT_PRECOMPILED},
    {"-analyze* -ast-* -dump-* -emit-* -fixit* -main-file-name -print-* -rewrite-* -verify*",
     ROLE_OPAQUE, 0},
    {0},
};

/* LLVM has thousands of options, which it names after the pass or target that they tune. */
static const struct operand optimizer_flags[] = {
    {"-load*", ROLE_OPAQUE, TRAIT_SCRIPTED},
    {"*/* *cache* *debug* *dir* *dot* *dump* *export* *file* *import-js* *interactive* *list* "
     "*log* *model* *module* *name* *output* *path* *print* *remark* *replay* *report* *seed* "
     "*show* *source* *stat* *summary* *time* *trace* *view*",
     ROLE_OPAQUE, TRAIT_UNKNOWN},
    {"-aarch64-* -align-* -amdgpu-* -arm-* -asan-* -disable-auto-upgrade-* -disable-lsr "
     "-disable-tail-* -enable-dfa-jump-thread* -enable-gvn-* -enable-loop* "
     "-enable-machine-outliner* "
     "-enable-misched* -enable-newgvn* -enable-pre* -enable-tail-merge* -enable-unroll-* "
     "-extra-vectorizer-passes* -force-vector-* -gvn-* -hot-cold-split* -import-instr-limit=* "
     "-inline* -instcombine-* -jump-* -licm-* -loop-* -lsr-* -machine-* -max-* -misched* -msan-* "
     "-polly* -ppc-* -pragma-unroll-* -regalloc=* -riscv-* -simplifycfg-* -slp-* -sroa-* "
     "-tail-* -tsan-* -unroll-* -vectorize* -wasm-* -x86-*",
     ROLE_PLAIN, 0},
    {0},
};

static const struct operand assembler_flags[] = {
    {"-mllvm*", ROLE_OPAQUE, TRAIT_UNKNOWN},
    {"--32 --64 --allow-experimental-crel --compress-debug-sections --compress-debug-sections=zlib "
     "--compress-debug-sections=zstd --crel --defsym=* --execstack --fatal-warnings "
     "--generate-missing-build-notes=* --gsframe --no-warn --nocompress-debug-sections "
     "--noexecstack --x32 -EB -EL -O* -W -m*",
     ROLE_PLAIN, 0},
    {"--MD* --gdwarf* --gstabs* --statistics -a* -g*", ROLE_OPAQUE, 0},
    {0},
};

static const struct operand preprocessor_flags[] = {
    {"-D -U -M*", ROLE_OPAQUE, 0},
    {"-D* -U*", ROLE_PLAIN, 0},
    {"-fopenmp", ROLE_PLAIN, TRAIT_OPENMP},
    {0},
};

static const struct operand preprocessor_pairs[] = {
    {"-I -iquote", ROLE_DIRECTORY, 0},
    {"-idirafter -isystem", ROLE_DIRECTORY, TRAIT_SYSTEM},
    {0},
};

static struct operand find(const struct operand *rows, const char *word) {
    for (; rows->patterns; rows++)
        if (matches_any(word, rows->patterns))
            return *rows;
    return unknown;
}

/* A list is as bad as the worst of its items. */
static struct operand find_each(struct arena *arena, const struct operand *rows, const char *list) {
    struct strvec words = strvec_split(arena, list, ',');
    struct operand all = {NULL, ROLE_PLAIN, 0};
    for (size_t i = 0; i < words.count; i++) {
        struct operand operand = find(rows, words.items[i]);
        /* What follows a known option that ties the result is likely to be its value. */
        if (operand.role == ROLE_OPAQUE && !operand.traits)
            return operand;
        all.role = operand.role == ROLE_OPAQUE ? ROLE_OPAQUE : all.role;
        all.traits |= operand.traits;
    }
    return all;
}

static struct operand of_frontend_flag(const char *word) {
    struct operand operand = find(frontend_pairs, word);
    if (operand.patterns)
        return (struct operand){NULL, operand.role == ROLE_OPAQUE ? ROLE_OPAQUE : ROLE_PLAIN,
                                TRAIT_AWAITS_VALUE};
    operand = matches_any(word, "-D -U") ? unknown : find(frontend_flags, word);
    if (operand.patterns || !matches_any(word, "-O* -W* -f* -std=*") || strchr(word, ','))
        return operand;
    const char *value;
    const struct option *option = option_find(word, &value);
    bool is_plain = option->role == ROLE_PLAIN && value;
    return (struct operand){NULL, is_plain ? ROLE_PLAIN : ROLE_OPAQUE,
                            option->traits & ~(unsigned)TRAITS_OF_ONE_COMPILER &
                                ~(unsigned)(TRAIT_MAPS_DEBUG | TRAIT_MAPS_MACRO | TRAIT_ADDITIVE)};
}

/* The driver gathers these operands, so other arguments may stand between an option and its value.
 */
static struct operand of_frontend(const struct command *command, const struct argument *argument) {
    for (const struct argument *before = argument; before-- > command->arguments;) {
        if (!after_prefix(before->option->name, "-Xclang"))
            continue;
        if (before->option->traits & TRAIT_AWAITS_VALUE)
            return find(frontend_pairs, before->value);
        break;
    }
    return of_frontend_flag(argument->value);
}

/* An option and its folder are known only side by side: -Wp, could put a word between them. */
static struct operand of_preprocessor(struct arena *arena, const struct command *command,
                                      const struct argument *argument) {
    const struct argument *before = argument > command->arguments ? argument - 1 : NULL;
    struct strvec words = command->expansion.words;
    size_t next = argument->first + argument->count;
    if (before && !strcmp(before->option->name, "-Xpreprocessor") &&
        (before->option->traits & TRAIT_AWAITS_VALUE))
        return find(preprocessor_pairs, before->value);
    if (find(preprocessor_pairs, argument->value).patterns && next + 1 < words.count &&
        !strcmp(words.items[next], "-Xpreprocessor") &&
        !matches_any(words.items[next + 1], "-* @*"))
        return (struct operand){NULL, ROLE_PLAIN, TRAIT_AWAITS_VALUE};
    return find_each(arena, preprocessor_flags, argument->value);
}

const struct option *forwarded_option(struct arena *arena, const struct command *command,
                                      const struct argument *argument) {
    const char *name = argument->option->name, *value = argument->value;
    struct operand operand =
        after_prefix(name, "-Xclang") ? of_frontend(command, argument)
        : after_prefix(name, "-mllvm")
            ? find(optimizer_flags, value + (after_prefix(value, "--") != NULL))
        : !strcmp(name, "-Xpreprocessor")       ? of_preprocessor(arena, command, argument)
        : matches_any(name, "-Wa, -Xassembler") ? find_each(arena, assembler_flags, value)
                                                : find_each(arena, preprocessor_flags, value);
    struct option *option = ARENA_NEW(arena, struct option, 1);
    *option = (struct option){name, argument->option->form, operand.role,
                              operand.traits | TRAIT_ORDERED | TRAIT_FORWARDS, "recorded"};
    return option;
}
