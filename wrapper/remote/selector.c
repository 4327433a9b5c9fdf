#include "wrapper/remote/selector.h"

#include "cache/remote/content.h"
#include "cache/remote/questions.h"
#include "cache/trace/layout.h"
#include "cache/util/paths.h"
#include "wrapper/driver/rebase.h"
#include "wrapper/driver/words.h"
#include "wrapper/remote/parochial.h"

/* Part of every key, so entries of two versions never meet. */
enum { SELECTOR_VERSION = 1, MOST_SEARCHES = 256 };

/* Where /bin is a link to /usr/bin, PATH may have either first. */
static const char *in_usr(struct arena *arena, const char *program) {
    struct stat short_way, long_way;
    bool is_merged = after_prefix(program, "/bin/") && stat("/bin", &short_way) == 0 &&
                     stat("/usr/bin", &long_way) == 0 && same_file(&short_way, &long_way);
    return is_merged ? arena_concat(arena, "/usr", program) : program;
}

/* clang spells its headers' paths by the folder that it was found in. gcc resolves that first. */
static const char *portable_program(const struct step *step, const char *program) {
    const char *other = in_usr(step->arena, program);
    return other != program &&
                   program_kind_of(&step->store->memo, step->compiler.path) == PROGRAM_GCC
               ? other
               : program;
}

struct cas_digest selector_key(const struct step *step) {
    struct buffer text = {.arena = step->arena};
    const char *compiler = arena_concat(step->arena, WORD_COMPILER, step->compiler.path);
    put_number(&text, SELECTOR_VERSION);
    put_strvec(&text, step->defines);
    put_string(&text, portable_program(step, step->compiler.path));
    for (size_t i = 0; i < step->recipe.count; i++)
        if (strcmp(step->recipe.items[i], compiler) != 0 && !is_locale_word(step->recipe.items[i]))
            put_string(&text, step->recipe.items[i]);
    return cas_digest_of(buffer_bytes(&text));
}

static void put_terms(struct buffer *text, const struct step *step, const struct terms *terms) {
    /* A tie that came after the first ten leaves alone the keys of results without it. */
    for (int tie = 0; tie < TIE_COUNT; tie++)
        if (tie <= TIE_NVCC_ENVIRONMENT || (terms->ties & (1U << tie)))
            put_strvec(text, terms->tie_words[tie]);
    for (size_t i = 0; i < step->roots.count; i++)
        put_string(text, rebase_is_pinned(step->roots.items[i], terms->root_flags[i])
                             ? step->roots.items[i]
                             : "");
    for (size_t i = 1; i < terms->searches.count; i += 2) {
        const char *found = terms->searches.items[i];
        put_string(text,
                   terms->ties & (1U << TIE_ENVIRONMENT) ? found : portable_program(step, found));
    }
}

static bool derive_key(const struct step *step, struct bytes selector,
                       struct selection *selection) {
    struct buffer text = {.arena = step->arena};
    struct likeness likeness = {.arena = step->arena};
    put_cas_digest(&text, selector_key(step));
    put_bytes(&text, selector);
    put_terms(&text, step, &selection->terms);
    for (size_t i = 0; selection->minds_locale && i < step->environment.words.count; i++)
        put_string(&text, step->environment.words.items[i]);
    for (size_t i = 0; i < selection->fact_count; i++) {
        const struct fact *fact = &selection->facts[i];
        struct cas_digest content = {.size = 0};
        if (!strcmp(fact->path, LOADER_CACHE))
            content = content_of_loader_cache(step->arena, selection->facts, selection->fact_count);
        else if (fact_has_content(fact) &&
                 !content_digest(&step->store->memo, fact, fact->asks & ASK_OUTLINE, &content))
            return false;
        put_word(&text, fact->answer);
        put_word(&text, fact->asks & ASK_TIME ? (uint64_t)fact->mtime_ns : 0);
        put_cas_digest(&text, content);
        likeness_add(&likeness, fact);
    }
    put_word(&text, likeness.sum);
    selection->key = cas_digest_of(buffer_bytes(&text));
    return true;
}

struct bytes selection_make(const struct step *step, const struct product *product,
                            struct selection *selection) {
    struct arena *arena = step->arena;
    const struct terms *terms = &product->terms;
    struct buffer selector = {.arena = arena};
    *selection = (struct selection){.terms = *terms, .minds_locale = minds_locale(step, product)};
    for (size_t i = 0; i < product->fact_count; i++)
        if (product->facts[i].answer != ANSWER_ABSENT)
            *ARENA_PUSH(arena, selection->facts, selection->fact_count) = product->facts[i];
    put_number(&selector, SELECTOR_VERSION);
    put_number(&selector, selection->minds_locale);
    put_number(&selector, terms->ties);
    put_bytes(&selector, (struct bytes){(const char *)terms->root_flags, step->roots.count});
    put_number(&selector, terms->searches.count / 2);
    for (size_t i = 0; i < terms->searches.count; i += 2)
        put_string(&selector, terms->searches.items[i]);
    put_bytes(&selector,
              questions_encode(arena, selection->facts, selection->fact_count, step->roots));
    return derive_key(step, buffer_bytes(&selector), selection) ? buffer_bytes(&selector)
                                                                : (struct bytes){"", 0};
}

static bool take_terms(const struct step *step, struct reader *reader, struct terms *terms) {
    struct arena *arena = step->arena;
    uint64_t ties = get_number(reader);
    struct bytes flags = get_bytes(reader);
    size_t searches = get_count(reader);
    if (ties >= 1U << TIE_COUNT || flags.size != step->roots.count || searches > MOST_SEARCHES)
        return false;
    terms->roots = step->roots;
    terms->root_flags = (unsigned char *)arena_copy(arena, flags.data, flags.size);
    for (int tie = 0; tie < TIE_COUNT; tie++)
        if (ties & (1U << tie))
            terms_tie(terms, step, tie);
    while (searches--) {
        const char *name = get_string(reader);
        const char *found = program_search(arena, name, program_search_path(), NULL, NULL);
        strvec_push(arena, &terms->searches, name);
        strvec_push(arena, &terms->searches, found ? found : "");
    }
    return true;
}

bool selection_take(const struct step *step, struct bytes selector, struct selection *selection) {
    struct reader reader = reader_of(selector);
    uint64_t version = get_number(&reader);
    *selection = (struct selection){.minds_locale = get_number(&reader)};
    if (version != SELECTOR_VERSION || !take_terms(step, &reader, &selection->terms))
        return false;
    selection->questions = get_bytes(&reader);
    if (!questions_decode(step->arena, selection->questions, step->roots, &selection->facts,
                          &selection->fact_count) ||
        reader.failed)
        return false;
    for (size_t i = 0; i < selection->fact_count; i++)
        if (!question_answer(&step->store->memo, &selection->facts[i]) ||
            selection->facts[i].answer == ANSWER_ABSENT)
            return false;
    return derive_key(step, selector, selection);
}
