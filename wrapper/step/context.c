#include "wrapper/step/context.h"

#include "cache/util/os.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/process/capture.h"
#include "wrapper/step/machine.h"

#include <stdlib.h>

static void add_variable(struct arena *arena, struct strvec *words, const char *name) {
    const char *value = getenv(name);
    if (value)
        strvec_push(arena, words, arena_format(arena, FIELD_VARIABLE "%s=%s", name, value));
}

static struct strvec display_fields(struct arena *arena) {
    struct strvec words = capture_describe_display(arena);
    for (size_t i = 0; i < words.count; i++)
        words.items[i] = *words.items[i] == '$'
                             ? arena_concat(arena, FIELD_VARIABLE, words.items[i] + 1)
                             : arena_concat(arena, FIELD_OTHER, words.items[i]);
    return words;
}

struct strvec context_fields(const struct step *step, enum context_part part) {
    struct arena *arena = step->arena;
    struct strvec words = {0};
    struct buffer processor = {.arena = arena};
    switch (part) {
    case CONTEXT_LOGICAL_CWD:
    case CONTEXT_CWD:
        strvec_push(arena, &words, part == CONTEXT_CWD ? step->cwd : step_logical_cwd(step));
        break;
    case CONTEXT_SPELLING:
        words = fields_of_kind(arena, FIELD_FLAG, step->command.typed);
        strvec_push(arena, &words, arena_concat(arena, FIELD_COMPILER, step->compiler.name));
        break;
    case CONTEXT_DISPLAY:
        return display_fields(arena);
    case CONTEXT_ENVIRONMENT:
        words = environment_of_hidden_input(arena, step->settings, HIDDEN_NONE);
        strvec_push(arena, &words,
                    arena_format(arena, FIELD_OTHER "the umask %03o", (unsigned)current_umask()));
        break;
    case CONTEXT_PROCESSOR:
        os_describe_processor(&processor);
        strvec_push(
            arena, &words,
            field_for_content(arena, "the processor", digest_of(buffer_bytes(&processor), 0)));
        break;
    case CONTEXT_SEED:
        FOR_ARGUMENTS (argument, &step->command) {
            if (argument->option->traits & TRAIT_RECORDED)
                command_spell(arena, &step->command, argument, &words);
        }
        return fields_of_kind(arena, FIELD_FLAG, words);
    case CONTEXT_FAMILY_ENVIRONMENT:
        return environment_of_family(arena, step_family(step));
    case CONTEXT_MERGING:
        strvec_push(arena, &words,
                    capture_would_merge() ? FIELD_OTHER "one stream for stdout and stderr"
                                          : FIELD_OTHER "a stream each for stdout and stderr");
        break;
    case CONTEXT_PATH:
    case CONTEXT_MAKE:
    case CONTEXT_TMPDIR:
    case CONTEXT_SHELL:
    case CONTEXT_SESSION:
    case CONTEXT_SETTINGS:
        return environment_of_hidden_input(arena, step->settings,
                                           (enum hidden_input)(part - CONTEXT_PATH));
    case CONTEXT_HOST:
        return machine_host(arena);
    case CONTEXT_USER:
        return machine_user(arena);
    case CONTEXT_LIMITS:
        return machine_limits(arena);
    case CONTEXT_CORES:
        return machine_cores(arena);
    case CONTEXT_CURRENT:
    case CONTEXT_COUNT:
        break;
    case CONTEXT_EPOCH:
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
