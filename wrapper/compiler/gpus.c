#include "wrapper/compiler/gpus.h"

#include "cache/trace/stamp.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/identity.h"
#include "wrapper/compiler/nvcc.h"

#include <stdlib.h>

struct strvec gpus_supported(const struct step *step) {
    unsigned char numbers[MEMO_VALUE_SIZE] = {0};
    struct strvec names = {0};
    uint64_t version = version_of(&step->store->memo, step->compiler.path);
    struct bytes key = {(const char *)&version, sizeof version};
    if (!memo_get(&step->store->memo, MEMO_GPUS, key, numbers, sizeof numbers)) {
        struct strvec lines =
            strvec_split(step->arena, identity_ask(step, "--list-gpu-arch"), '\n');
        for (size_t i = 0, count = 0; i < lines.count && count < sizeof numbers; i++) {
            const char *number = after_prefix(lines.items[i], "compute_");
            if (number)
                numbers[count++] = (unsigned char)strtoul(number, NULL, 10);
        }
        if (*numbers)
            memo_put(&step->store->memo, MEMO_GPUS, key, numbers, sizeof numbers);
    }
    for (size_t i = 0; i < sizeof numbers && numbers[i]; i++)
        strvec_push(step->arena, &names, arena_format(step->arena, "compute_%d", numbers[i]));
    return names;
}

struct strvec gpus_translate(const struct step *step, const char *what, struct strvec words,
                             const char **warning) {
    struct arena *arena = step->arena;
    struct strvec expanded = nvcc_expand(arena, words), dropped = {0}, result = expanded;
    size_t codes = 0;
    for (size_t i = 0; i < expanded.count; i++)
        codes +=
            matches_any(expanded.items[i], "-gencode* --generate-code* -arch* --gpu-architecture*");
    if (!strcmp(what, "nvcc-host-flags")) {
        /* nvcc has its own quoting, so an options file stays as it is unless it must change. */
        struct strvec outside = nvcc_forward_host_flags(arena, words);
        result = nvcc_forward_host_flags(arena, expanded);
        if (strvec_equal(result, nvcc_expand(arena, outside)))
            return outside;
    } else if (codes > 1)
        result = nvcc_drop_architectures(arena, expanded, gpus_supported(step), &dropped);
    if (dropped.count)
        *warning = arena_format(
            arena,
            "%s does not support %s, so that is left out, and the result may not run on those GPUs",
            step->compiler.name, strvec_join(arena, dropped, ','));
    return strvec_equal(result, expanded) ? words : result;
}
