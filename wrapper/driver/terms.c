#include "wrapper/driver/terms.h"

#include "cache/util/os.h"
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
        words = environment_in_full(arena, step->settings);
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
    case TIE_EPOCH:
    case TIE_COUNT:
        add_variable(arena, &words, "SOURCE_DATE_EPOCH");
        add_variable(arena, &words, "TZ");
        add_variable(arena, &words, "TZDIR");
    }
    return words;
}

void terms_tie(struct terms *terms, const struct step *step, enum tie tie) {
    if (!(terms->ties & (1U << tie)))
        terms->tie_words[tie] = tie_words(step, tie);
    terms->ties |= 1U << tie;
}

struct bytes terms_recipe(const struct step *step) {
    enum { MOST_WORDS = 4096 };
    struct buffer buffer = {.arena = step->arena};
    put_strvec(&buffer, step->recipe.count <= MOST_WORDS ? step->recipe : (struct strvec){0});
    return buffer_bytes(&buffer);
}

static void put_ties(struct buffer *buffer, const struct terms *terms) {
    put_number(buffer, terms->ties);
    for (int tie = 0; tie < TIE_COUNT; tie++)
        if (terms->ties & (1U << tie))
            put_strvec(buffer, terms->tie_words[tie]);
}

struct bytes terms_encode(struct arena *arena, const struct terms *terms) {
    struct buffer buffer = {.arena = arena};
    put_ties(&buffer, terms);
    put_strvec(&buffer, terms->roots);
    put_bytes(&buffer, (struct bytes){(const char *)terms->root_flags, terms->roots.count});
    put_strvec(&buffer, terms->defines);
    put_number(&buffer, terms->ignores_unused_macros);
    put_number(&buffer, terms->dependency_style);
    put_strvec(&buffer, terms->dependency_targets);

    put_strvec(&buffer, terms->searches);
    put_bytes(&buffer, terms->recipe);
    return buffer_bytes(&buffer);
}

bool terms_decode(struct arena *arena, struct bytes encoded, struct terms *terms) {
    struct reader reader = reader_of(encoded);
    uint64_t ties = get_number(&reader);
    *terms = (struct terms){.ties = (unsigned)ties};
    for (int tie = 0; tie < TIE_COUNT; tie++)
        if (terms->ties & (1U << tie))
            terms->tie_words[tie] = get_strvec(arena, &reader);
    terms->roots = get_strvec(arena, &reader);
    struct bytes flags = get_bytes(&reader);
    terms->root_flags = (unsigned char *)arena_copy(arena, flags.data, flags.size);
    terms->defines = get_strvec(arena, &reader);
    terms->ignores_unused_macros = get_number(&reader);
    uint64_t style = get_number(&reader);
    terms->dependency_style = style <= STYLE_CLANG ? (enum dependency_style)style : STYLE_UNKNOWN;
    terms->dependency_targets = get_strvec(arena, &reader);

    terms->searches = get_strvec(arena, &reader);
    terms->recipe = get_bytes(&reader);
    return !reader.failed && ties < (1U << TIE_COUNT) && flags.size == terms->roots.count &&
           terms->searches.count % 2 == 0;
}

uint64_t terms_identity(struct arena *arena, const struct terms *terms) {
    struct buffer buffer = {.arena = arena};
    put_ties(&buffer, terms);
    put_strvec(&buffer, terms->roots);
    return hash_of(buffer.data, buffer.size, 0);
}
