#include "wrapper/compiler/nvcc_words.h"

#include "cache/util/paths.h"
#include "wrapper/args/command.h"

#include <ctype.h>

/* nvcc's options whose value may be the next word, and could be mistaken for a flag or a source. */
static const char with_value[] =
    "-Xcompiler --compiler-options -Xlinker --linker-options -Xptxas --ptxas-options -Xnvlink "
    "--nvlink-options -Xfatbin --fatbin-options -Xcudafe -Xarchive --archive-options -Xcicc -ccbin "
    "--compiler-bindir -gencode --generate-code -arch --gpu-architecture -code --gpu-code -optf "
    "--options-file -o --output-file -MF -MT -I -D -U -L -l -include -isystem -x -std -O -m -odir "
    "--output-directory -opt-info";
/* Those that no gcc has. */
static const char only_nvcc[] =
    "-Xcompiler* --compiler-* --linker-options* -Xptxas* --ptxas-options* -Xnvlink* -Xfatbin* "
    "-Xcudafe* -ccbin* -gencode* --generate-* -arch -arch=* -std __cmake_determine_cuda --gpu-* "
    "-code* -optf* --options-file* -dc -dw -dlink --device-* -rdc* --relocatable-* -ptx --ptx "
    "-cubin --cubin -fatbin --fatbin -lib -G -lineinfo --expt-* --extended-lambda "
    "-forward-unknown* --forward-unknown* --use_fast_math -use_fast_math -cudart* --cudart* "
    "--dryrun -dryrun --list-gpu* -maxrregcount* --keep* --version -V --help --objdir-as-tempdir "
    "--default-stream* --threads*";
/* Those that look like gcc's. */
static const char also_nvcc[] =
    "-fatbin -force-cl-env-setup -ftemplate-backtrace-limit* -ftemplate-depth=* -ftemplate-depth "
    "-forward-unknown* -fdevice-* -ftz* -fmad* -frandom-seed* -m64 -m -m=* -maxrregcount* "
    "-minimal -Wreorder -Wdefault-stream-launch -Wmissing-launch-bounds "
    "-Wext-lambda-captures-this -Wno-deprecated-declarations -Wno-deprecated-gpu-targets -g -gen* "
    "-Ofc*";
static const char gcc_style[] =
    "-f* -W* -m* -g* -Os -Og -Oz -Ofast -pthread -undef -pipe -iquote* -idirafter* -isysroot* "
    "-imacros* --sysroot* -B* -no-canonical-prefixes -nostdinc* -pedantic* -ansi -rdynamic "
    "-static-lib* -pie -no-pie -pass-exit-codes --param* --coverage -stdlib=* -nostdlib* "
    "-nodefaultlibs -nostartfiles -nobuiltininc -shared-lib* -Qunused-arguments --target=* -target "
    "--gcc-* -resource-dir* -rtlib=* --rtlib=* -unwindlib=* --unwindlib=* --ld-path=* -Xclang* "
    "-Xassembler -Xpreprocessor -cxx-isystem* -iframework* -ivfsoverlay* -F* -Rpass* "
    "--system-header-prefix=* --no-system-header-prefix=*";
/* The options of gcc, clang and the crosstool convention that are like those in `with_value`. */
static const char others_with_value[] =
    "-iquote -idirafter -isysroot -imacros --sysroot -B --param -target -resource-dir -Xclang "
    "-mllvm -Xassembler -Xpreprocessor -cxx-isystem -iframework -ivfsoverlay -F -nvcc_options "
    "-Xcuda-fatbinary -Xcuda-ptxas";
static const char warning_kinds[] = "all-warnings* cross-execution-space-call* reorder* "
                                    "default-stream-launch* missing-launch-bounds* "
                                    "ext-lambda-captures-this* deprecated-declarations*";

static bool is_nvcc_werror(const struct nvcc_cursor *at) {
    const char *kind = after_prefix(at->word, "-Werror=");
    if (!strcmp(at->word, "-Werror") && at->next < at->words.count)
        kind = at->words.items[at->next];
    return kind && matches_any(kind, warning_kinds);
}

bool nvcc_advance(struct nvcc_cursor *at) {
    if (at->next == at->words.count)
        return false;
    at->word = at->words.items[at->next++];
    const char *following = at->next < at->words.count ? at->words.items[at->next] : NULL;
    at->value = NULL;
    if (*at->word != '-' || !following || strchr(at->word, '='))
        return true;
    bool has_value = matches_any(at->word, with_value) ||
                     matches_any(at->word, others_with_value) ||
                     (!strcmp(at->word, "-Werror") && is_nvcc_werror(at));
    if (!strcmp(at->word, "-O") && !isdigit((unsigned char)*following))
        has_value = false;
    at->value = has_value ? following : NULL;
    at->next += at->value != NULL;
    return true;
}

void nvcc_copy_option(struct arena *arena, struct strvec *words, const struct nvcc_cursor *at) {
    strvec_push(arena, words, at->word);
    if (at->value)
        strvec_push(arena, words, at->value);
}

const char *nvcc_value_of(const struct nvcc_cursor *at, const char *name, const char *long_name) {
    const char *rest = after_prefix(at->word, name);
    rest = rest || !long_name ? rest : after_prefix(at->word, long_name);
    return !rest ? NULL : *rest == '=' ? rest + 1 : *rest ? NULL : at->value;
}

bool nvcc_is_gcc_style(const struct nvcc_cursor *at) {
    return !strcmp(at->word, "-O")
               ? !at->value
               : matches_any(at->word, gcc_style) && !matches_any(at->word, also_nvcc) &&
                     !(after_prefix(at->word, "-Werror") && (at->value || is_nvcc_werror(at)));
}

const char *nvcc_language_in(const struct nvcc_cursor *at) {
    const char *joined = after_prefix(at->word, "-x");
    return joined && *joined && *joined != '=' ? joined : nvcc_value_of(at, "-x", "--x");
}

bool nvcc_is_own_option(const struct nvcc_cursor *at) {
    return matches_any(at->word, only_nvcc) || (!strcmp(at->word, "-Werror") && at->value);
}

/* nvcc splits the value at commas, and then gives it to a shell as it is. */
void nvcc_pass_to_host(struct arena *arena, struct strvec *words, const char *flag) {
    struct buffer word = {.arena = arena};
    buffer_add_text(&word, "-Xcompiler=");
    for (; *flag; flag++) {
        if (!isalnum((unsigned char)*flag) && (unsigned char)*flag < 0x80 &&
            !strchr("-_=+./:@%", *flag))
            buffer_add_text(&word, *flag == ','                    ? "\\"
                                   : *flag == '"' || *flag == '\\' ? "\\\\\\"
                                                                   : "\\\\");
        buffer_add_char(&word, *flag);
    }
    strvec_push(arena, words, buffer_text(&word));
}

/* nvcc knows no other name for a standard than its year. */
static const char *year_of(const char *version) {
    static const char *const drafts[][2] = {{"0x", "11"}, {"1y", "14"}, {"1z", "17"}, {"2a", "20"}};
    for (size_t i = 0; i < COUNT(drafts); i++)
        if (!strcmp(version, drafts[i][0]))
            return drafts[i][1];
    return version;
}

/* How many more of the linker's regions are open after these options than before. */
static int regions_opened(struct arena *arena, const char *options) {
    struct strvec list = strvec_split(arena, options, ',');
    return (int)count_matching(list, "-whole-archive --whole-archive *-start-group -( -Bstatic "
                                     "*-push-state") -
           (int)count_matching(list, "*-no-whole-archive *-end-group -) -Bdynamic *-pop-state");
}

struct strvec nvcc_forward_host_flags(struct arena *arena, struct strvec words) {
    struct strvec result = {0};
    bool forwards =
        count_matching(words, "*-forward-unknown-to-host-compiler *-forward-unknown-opts");
    int regions = 0;
    for (struct nvcc_cursor at = {.words = words}; nvcc_advance(&at);) {
        const char *language = nvcc_language_in(&at),
                   *standard = nvcc_value_of(&at, "-std", "--std"), *rest;
        if (language && !strcmp(language, "cuda")) {
            ADD_WORDS(arena, &result, "-x", "cu");
        } else if (standard && (rest = after_prefix(standard, "c++")) && year_of(rest) != rest) {
            strvec_push(arena, &result, arena_concat(arena, "-std=c++", year_of(rest)));
        } else if (regions > 0 &&
                   (after_prefix(at.word, "-l") ||
                    (*at.word != '-' && matches_any(at.word, "*.a *.lo *.so *.so.*")))) {
            /* nvcc would move it away from the options around it. */
            strvec_push(arena, &result,
                        arena_format(arena, "-Xlinker=%s%s", at.word, at.value ? at.value : ""));
        } else if (standard && (rest = after_prefix(standard, "gnu++"))) {
            strvec_push(arena, &result, arena_concat(arena, "-std=c++", year_of(rest)));
            nvcc_pass_to_host(arena, &result, arena_concat(arena, "-std=", standard));
        } else if (!nvcc_is_gcc_style(&at) || (forwards && !matches_any(at.word, "-Werror* -O*"))) {
            nvcc_copy_option(arena, &result, &at);
        } else if ((rest = after_prefix(at.word, "-Wl,"))) {
            strvec_push(arena, &result, arena_concat(arena, "-Xlinker=", rest));
            regions += regions_opened(arena, rest);
        } else {
            nvcc_pass_to_host(arena, &result, at.word);
            if (at.value)
                nvcc_pass_to_host(arena, &result, at.value);
        }
    }
    return result;
}

struct strvec nvcc_expand(struct arena *arena, struct strvec words) {
    struct strvec result = {0};
    for (struct nvcc_cursor at = {.words = words}; nvcc_advance(&at);) {
        const char *file = nvcc_value_of(&at, "-optf", "--options-file");
        const char *word = file ? arena_concat(arena, "@", file) : NULL;
        struct expansion expansion =
            word ? response_expand(arena, (struct strvec){&word, 1}) : (struct expansion){0};
        if (word && !expansion.is_ambiguous)
            strvec_extend(arena, &result, expansion.words);
        else
            nvcc_copy_option(arena, &result, &at);
    }
    return result;
}

const char *nvcc_named_host(struct strvec words) {
    const char *host = NULL;
    for (struct nvcc_cursor at = {.words = words}; nvcc_advance(&at);) {
        const char *value = nvcc_value_of(&at, "-ccbin", "--compiler-bindir");
        host = value ? value : host;
    }
    return host;
}

struct strvec nvcc_with_host(struct arena *arena, struct strvec words, const char *host) {
    struct strvec result = WORDS(arena, "-ccbin", host);
    for (struct nvcc_cursor at = {.words = nvcc_expand(arena, words)}; nvcc_advance(&at);)
        if (!nvcc_value_of(&at, "-ccbin", "--compiler-bindir"))
            nvcc_copy_option(arena, &result, &at);
    return result;
}

struct strvec nvcc_drop_architectures(struct arena *arena, struct strvec words,
                                      struct strvec supported, struct strvec *dropped) {
    struct strvec result = {0}, lost = {0};
    bool any_left = false;
    for (struct nvcc_cursor at = {.words = words}; nvcc_advance(&at);) {
        const char *code = nvcc_value_of(&at, "-gencode", "--generate-code");
        code = code ? code : nvcc_value_of(&at, "-arch", "--gpu-architecture");
        const char *number = code && strchr(code, '_') ? strchr(code, '_') + 1 : "";
        const char *name =
            isdigit((unsigned char)*number)
                ? arena_format(arena, "compute_%.*s", (int)strspn(number, "0123456789"), number)
                : NULL;
        if (name && !strvec_has(supported, name)) {
            if (!strvec_has(lost, name))
                strvec_push(arena, &lost, name);
            continue;
        }
        any_left |= code != NULL;
        nvcc_copy_option(arena, &result, &at);
    }
    *dropped = any_left ? lost : (struct strvec){0};
    return any_left ? result : words;
}
