#include "wrapper/compiler/nvcc_stages.h"

#include "wrapper/compiler/family.h"
#include "wrapper/compiler/nvcc_words.h"

#include <stdlib.h>

struct strvec nvcc_all_words(struct arena *arena, struct strvec typed) {
    struct strvec words = nvcc_expand(arena, typed);
    FOR_STRINGS (name, family_called("nvcc")->flag_variables) {
        const char *flags = getenv(name);
        if (flags)
            response_split(arena, bytes_of(flags), &words);
    }
    return words;
}

static bool names_cuda(struct strvec words) {
    for (size_t i = 0; i < words.count; i++)
        if (matches_any(words.items[i], "-x=cu --x=cu") ||
            (i && matches_any(words.items[i - 1], "-x --x") && !strcmp(words.items[i], "cu")))
            return true;
    return false;
}

const char *nvcc_cuda_source(struct strvec words) {
    const char *sources = names_cuda(words) ? "*.cu *.cpp *.cc *.cxx *.c *.cuh *.hip" : "*.cu";
    if (count_matching(words, "- -E --preprocess -M --generate-dependencies -MM "
                              "--generate-nonsystem-dependencies -dryrun --dryrun"))
        return NULL;
    for (size_t i = 0; i < words.count; i++)
        if (*words.items[i] != '-' && matches_any(words.items[i], sources))
            return words.items[i];
    return NULL;
}

const char *nvcc_without_added_targets(struct arena *arena, struct strvec words) {
    struct strvec kept = {0};
    size_t targets = 0;
    for (struct nvcc_cursor at = {.words = words}; nvcc_advance(&at);)
        if (!matches_any(at.word, "-gencode* --generate-code*") || !targets++)
            nvcc_copy_option(arena, &kept, &at);
    return strvec_join(arena, kept, '\n');
}

bool nvcc_would_gain_by_threads(struct strvec words) {
    bool has_several = count_matching(words, "-gencode* --generate-code* -arch* "
                                             "--gpu-architecture*") > 1 ||
                       count_matching(words, "all all-major *=all *=all-major");
    /* With these it prints or keeps more, or has been told already. */
    return has_several && count_matching(words, "*.cu") < 2 &&
           !count_matching(words, "-t -t=* -t0* -t1* -t2* -t3* -t4* -t5* -t6* -t7* -t8* -t9* "
                                  "--threads* -jobserver --jobserver -v --verbose -time* --time* "
                                  "-keep* --keep* -save-temps --save-temps -objtemp "
                                  "--objdir-as-tempdir -fdevice-time-trace* --fdevice-time-trace*");
}

bool nvcc_shows_paths(struct strvec words) {
    return !count_containing(words, "lto_") &&
           !count_matching(words, "-dlto --dlink-time-opt -lto --lto -ltoir --ltoir -optix-ir "
                                  "--optix-ir -gen-opt-lto --gen-opt-lto");
}

struct strvec nvcc_host_flags(struct arena *arena, struct strvec words) {
    struct strvec apart = {0};
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        bool is_joined = matches_any(word, "-Xcompiler=* --compiler-options=*");
        if (!is_joined &&
            !(i && matches_any(words.items[i - 1], "-Xcompiler --compiler-options"))) {
            if (matches_any(word, "-f* -W* -C -CC -Xpreprocessor -traditional* *-coverage") &&
                !matches_any(
                    word, "-forward-* -ftz* -fmad* -fatbin -ftemplate-* -Werror "
                          "-Wno-deprecated-gpu-targets -Wreorder -Wext-* -Wdefault-stream-launch"))
                strvec_push(arena, &apart, word);
            continue;
        }
        for (word = is_joined ? strchr(word, '=') + 1 : word; *(word += strspn(word, ", \"'"));) {
            size_t length = strcspn(word, ", \"'");
            strvec_push(arena, &apart, arena_copy(arena, word, length));
            word += length;
        }
    }
    return apart;
}

bool nvcc_drops_comments(struct arena *arena, struct strvec words) {
    struct command host = command_parse(arena, nvcc_host_flags(arena, words));
    return !host.opaque && !(host.traits & (TRAIT_COMMENTS | TRAIT_MACROS));
}

bool nvcc_is_device_stage(const char *path, unsigned traits) {
    return program_has(traits, PROGRAM_MULTI_PASS) &&
           matches_any(path_name(path), NVCC_DEVICE_STAGES);
}

bool nvcc_is_host_stage(struct strvec argv, unsigned traits) {
    return program_has(traits, PROGRAM_C_DRIVER) && strvec_has(argv, "-c") &&
           count_matching(argv, "*.cudafe1.cpp");
}

bool nvcc_stage_ignores_cwd(const char *program) {
    return !strcmp(path_name(program), "ptxas");
}

bool nvcc_stage_makes_ptx(const char *program, const char *output) {
    return !strcmp(path_name(program), "cicc") && !matches_any(output, "*.c *.gpu *.module_id");
}

const char *nvcc_stage_target(struct strvec argv) {
    for (size_t i = 1; i < argv.count; i++) {
        if (after_prefix(argv.items[i], "-arch="))
            return argv.items[i] + strlen("-arch=");
        if (!strcmp(argv.items[i - 1], "-arch"))
            return argv.items[i];
    }
    return "";
}

size_t nvcc_stage_id_path(struct strvec argv) {
    for (size_t i = 1; i < argv.count && strvec_has(argv, "--gen_module_id_file"); i++)
        if (!strcmp(argv.items[i - 1], "--orig_src_path_name"))
            return i;
    return 0;
}

const char *nvcc_random_part_of_id(const char *id) {
    enum { HASH_DIGITS = 8 };
    const char *pid = strrchr(id, '_');
    if (!pid || pid - id <= HASH_DIGITS || !pid[1] || pid[1 + strspn(pid + 1, "0123456789")])
        return "";
    const char *hash = pid - HASH_DIGITS;
    return hash[-1] == '_' && strspn(hash, "0123456789abcdef") == HASH_DIGITS ? hash : "";
}
