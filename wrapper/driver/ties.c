#include "wrapper/driver/ties.h"

#include "cache/util/os.h"
#include "cache/util/paths.h"
#include "wrapper/driver/machine.h"
#include "wrapper/driver/words.h"
#include "wrapper/run/capture.h"

#include <stdlib.h>

static void add_variable(struct arena *arena, struct strvec *words, const char *name) {
    const char *value = getenv(name);
    if (value)
        strvec_push(arena, words, arena_format(arena, WORD_VARIABLE "%s=%s", name, value));
}

static struct strvec display_words(struct arena *arena) {
    struct strvec words = capture_describe_display(arena);
    for (size_t i = 0; i < words.count; i++)
        words.items[i] = *words.items[i] == '$'
                             ? arena_concat(arena, WORD_VARIABLE, words.items[i] + 1)
                             : arena_concat(arena, WORD_OTHER, words.items[i]);
    return words;
}

struct strvec tie_words(const struct step *step, enum tie tie) {
    struct arena *arena = step->arena;
    struct strvec words = {0};
    struct buffer processor = {.arena = arena};
    switch (tie) {
    case TIE_LOGICAL_CWD:
    case TIE_CWD:
        strvec_push(arena, &words, tie == TIE_CWD ? step->cwd : step_logical_cwd(step));
        break;
    case TIE_SPELLING:
        words = words_of_kind(arena, WORD_FLAG, step->command.typed);
        strvec_push(arena, &words, arena_concat(arena, WORD_COMPILER, step->compiler.name));
        break;
    case TIE_DISPLAY:
        return display_words(arena);
    case TIE_ENVIRONMENT:
        words = environment_of_influence(arena, step->settings, INFLUENCE_NONE);
        strvec_push(arena, &words,
                    arena_format(arena, WORD_OTHER "the umask %03o", (unsigned)current_umask()));
        break;
    case TIE_PROCESSOR:
        os_describe_processor(&processor);
        strvec_push(
            arena, &words,
            word_for_content(arena, "the processor", digest_of(buffer_bytes(&processor), 0)));
        break;
    case TIE_SEED:
        FOR_ARGUMENTS (argument, &step->command) {
            if (argument->option->traits & TRAIT_RECORDED)
                command_spell(arena, &step->command, argument, &words);
        }
        return words_of_kind(arena, WORD_FLAG, words);
    case TIE_NVCC_ENVIRONMENT:
        return environment_of_nvcc(arena);
    case TIE_MERGING:
        strvec_push(arena, &words,
                    capture_would_merge() ? WORD_OTHER "one stream for stdout and stderr"
                                          : WORD_OTHER "a stream each for stdout and stderr");
        break;
    case TIE_PATH:
    case TIE_MAKE:
    case TIE_TMPDIR:
    case TIE_SHELL:
    case TIE_SESSION:
    case TIE_SETTINGS:
        return environment_of_influence(arena, step->settings, (enum influence)(tie - TIE_PATH));
    case TIE_HOST:
        return machine_host(arena);
    case TIE_USER:
        return machine_user(arena);
    case TIE_LIMITS:
        return machine_limits(arena);
    case TIE_CORES:
        return machine_cores(arena);
    case TIE_CURRENT:
    case TIE_COUNT:
        break;
    case TIE_EPOCH:
        add_variable(arena, &words, "SOURCE_DATE_EPOCH");
        add_variable(arena, &words, "TZ");
        add_variable(arena, &words, "TZDIR");
    }
    return words;
}

bool step_may_append(const struct step *step) {
    const struct strvec words = step->command.expansion.words;
    if (step->environment.opaque)
        return true;
    for (size_t i = 0; step->opaque && i < words.count; i++)
        if (strchr(words.items[i], '=') &&
            matches_any(words.items[i], "-time=* -fopt-info* -fdump-* -fproc-stat-report=* "
                                        "*-info-output-file=*"))
            return true;
    return false;
}
