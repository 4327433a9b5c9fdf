#include "wrapper/driver/terms.h"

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
    put_strvec(&buffer, terms->confirmed_roots);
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
    if (reader_more(&reader))
        terms->confirmed_roots = get_strvec(arena, &reader);
    return !reader.failed && ties < (1U << TIE_COUNT) && flags.size == terms->roots.count &&
           terms->searches.count % 2 == 0;
}

uint64_t terms_identity(struct arena *arena, const struct terms *terms) {
    struct buffer buffer = {.arena = arena};
    put_ties(&buffer, terms);
    put_strvec(&buffer, terms->roots);
    put_strvec(&buffer, terms->confirmed_roots);
    return hash_of(buffer.data, buffer.size, 0);
}
