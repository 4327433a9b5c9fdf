#include "wrapper/remote_cache/selector.h"

#include "cache/trace/content_sha256.h"
#include "cache/trace/layout.h"
#include "cache/trace/portable_facts.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/result/host_local.h"
#include "wrapper/step/places.h"
#include "wrapper/step/rebase.h"
#include "wrapper/step/variables.h"

/* Part of every key, so entries of two versions never meet. */
enum { SELECTOR_VERSION = 1, MOST_SEARCHES = 16384 };

void drop_host_local_facts(const struct step *step, struct result *result) {
    struct host_local host = host_local_of(step, &result->trace, &result->constraints);
    size_t kept = 0;
    FOR_FACTS (fact, result)
        if (!is_host_local(&host, fact))
            result->facts[kept++] = *fact;
    result->fact_count = kept;
    host_local_drop_searches(&host, &result->constraints);
}

/* clang spells its headers' paths by the folder that it was found in. gcc resolves that first. */
static const char *portable_program(const struct step *step, const char *program) {
    /* Where /bin is a link to /usr/bin, PATH may have either first. */
    bool is_merged = after_prefix(program, "/bin/") && same_file_at("/bin", "/usr/bin");
    return is_merged && step_compiler_has(step, PROGRAM_RESOLVES_OWN_PATH)
               ? arena_concat(step->arena, "/usr", program)
               : program;
}

struct cas_digest selector_key(const struct step *step) {
    struct buffer text = {.arena = step->arena};
    const char *path = places_hide(step, step_fixed(step, step->compiler.path));
    const char *compiler = arena_concat(step->arena, FIELD_COMPILER, path);
    put_number(&text, SELECTOR_VERSION);
    put_strvec(&text, step->defines);
    put_string(&text, portable_program(step, path));
    for (size_t i = 0; i < step->key_fields.count; i++)
        if (strcmp(step->key_fields.items[i], compiler) != 0 &&
            !is_locale_field(step->key_fields.items[i]))
            put_string(&text, step->key_fields.items[i]);
    return cas_digest_of(buffer_bytes(&text));
}

static void put_constraints(struct buffer *text, const struct step *step,
                            const struct constraints *constraints) {
    /* Parts after the first ten are left out unless used, so adding one changes no old key. */
    for (int part = 0; part < CONTEXT_COUNT; part++)
        if (part <= CONTEXT_FAMILY_ENVIRONMENT || (constraints->context & (1U << part)))
            put_strvec(text, constraints->context_fields[part]);
    for (size_t i = 0; i < step->roots.count; i++)
        put_string(text, rebase_is_pinned(step->roots.items[i], constraints->root_flags[i])
                             ? step->roots.items[i]
                             : "");
    for (size_t i = 1; i < constraints->searches.count; i += 2) {
        const char *found = constraints->searches.items[i];
        put_string(text, constraints->context & (1U << CONTEXT_ENVIRONMENT)
                             ? found
                             : portable_program(step, found));
    }
}

static bool derive_key(const struct step *step, struct bytes selector,
                       struct selection *selection) {
    struct buffer text = {.arena = step->arena};
    struct aliases aliases = {.arena = step->arena};
    put_cas_digest(&text, selector_key(step));
    put_bytes(&text, selector);
    put_constraints(&text, step, &selection->constraints);
    for (size_t i = 0; selection->minds_locale && i < step->environment.words.count; i++)
        put_string(&text, step->environment.words.items[i]);
    FOR_FACTS (fact, selection) {
        struct cas_digest content = {.size = 0};
        if (!strcmp(fact->path, LOADER_CACHE))
            content = content_of_loader_cache(step->arena, selection->facts, selection->fact_count);
        else if (fact_has_content(fact) &&
                 !content_digest(&step->store->memo, fact, fact->asks & ASK_OUTLINE, &content))
            return false;
        put_word(&text, fact->answer);
        put_word(&text, fact->asks & ASK_TIME ? (uint64_t)fact->mtime_ns : 0);
        put_cas_digest(&text, content);
        aliases_add(&aliases, fact);
    }
    put_word(&text, aliases.sum);
    if (selection->constraints.quoted.lines.size)
        put_digest(&text, selection->constraints.quoted.digest);
    selection->key = cas_digest_of(buffer_bytes(&text));
    return true;
}

struct bytes selection_make(const struct step *step, const struct result *result,
                            struct selection *selection) {
    struct arena *arena = step->arena;
    const struct constraints *constraints = &result->constraints;
    struct buffer selector = {.arena = arena};
    *selection = (struct selection){
        .constraints = *constraints,
        .minds_locale = host_local_of(step, &result->trace, constraints).minds_locale};
    for (size_t i = 0; i < result->fact_count; i++)
        if (result->facts[i].answer != ANSWER_ABSENT)
            *ARENA_PUSH(arena, selection->facts, selection->fact_count) = result->facts[i];
    put_number(&selector, SELECTOR_VERSION);
    put_number(&selector, selection->minds_locale);
    put_number(&selector, constraints->context);
    put_bytes(&selector, (struct bytes){(const char *)constraints->root_flags, step->roots.count});
    put_number(&selector, constraints->searches.count / 2);
    for (size_t i = 0; i < constraints->searches.count; i += 2)
        put_string(&selector, constraints->searches.items[i]);
    put_bytes(&selector,
              questions_encode(arena, selection->facts, selection->fact_count, step->roots));
    if (constraints->context & (1U << CONTEXT_VARIABLES))
        put_strvec(&selector, variables_selection(constraints->context_fields[CONTEXT_VARIABLES]));
    if (constraints->quoted.lines.size)
        put_bytes(&selector, constraints->quoted.lines);
    return derive_key(step, buffer_bytes(&selector), selection) ? buffer_bytes(&selector)
                                                                : (struct bytes){"", 0};
}

static bool take_constraints(const struct step *step, struct reader *reader,
                             struct constraints *constraints) {
    struct arena *arena = step->arena;
    uint64_t context = get_number(reader);
    struct bytes flags = get_bytes(reader);
    size_t searches = get_count(reader);
    if (context >= 1U << CONTEXT_COUNT || flags.size != step->roots.count ||
        searches > MOST_SEARCHES)
        return false;
    constraints->roots = step->roots;
    constraints->root_flags = (unsigned char *)arena_copy(arena, flags.data, flags.size);
    for (int part = 0; part < CONTEXT_COUNT; part++)
        if (context & (1U << part))
            constraints_add(constraints, step, part);
    while (searches--) {
        const char *name = get_string(reader);
        ADD_WORDS(arena, &constraints->searches, name, step_search(step, name));
    }
    return true;
}

static bool take_variables(const struct step *step, struct reader *reader,
                           struct selection *selection) {
    struct recording facts = {.facts = selection->facts, .fact_count = selection->fact_count};
    return !(selection->constraints.context & (1U << CONTEXT_VARIABLES)) ||
           (variables_apply(step, get_strvec(step->arena, reader), facts,
                            &selection->constraints.context_fields[CONTEXT_VARIABLES]) &&
            !reader->failed);
}

bool selection_take(const struct step *step, struct bytes selector, struct selection *selection) {
    struct reader reader = reader_of(selector);
    uint64_t version = get_number(&reader);
    *selection = (struct selection){.minds_locale = get_number(&reader)};
    if (version != SELECTOR_VERSION || !take_constraints(step, &reader, &selection->constraints))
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
    if (!take_variables(step, &reader, selection))
        return false;
    struct quoted_lines *quoted = &selection->constraints.quoted;
    struct recording facts = {selection->facts, .fact_count = selection->fact_count};
    if (reader_more(&reader) && (quoted->lines = get_bytes(&reader)).size)
        quoted->digest = quoted_lines_digest(step, quoted->lines, &facts);
    return derive_key(step, selector, selection);
}
