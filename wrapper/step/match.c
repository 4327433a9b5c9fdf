/* Checks a stored result's constraints against a step. */
#include "wrapper/step/constraints.h"

#include "cache/trace/facts.h"
#include "cache/util/paths.h"
#include "cache/util/table.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/compiler/program.h"
#include "wrapper/step/places.h"
#include "wrapper/step/rebase.h"
#include "wrapper/step/variables.h"

#include <ctype.h>

struct matching {
    const struct step *step;
    const struct constraints *constraints;
    struct pending_checks *pending;
    struct unmet *first, **last;
};

static void add_unmet(struct matching *matching, struct unmet unmet) {
    *matching->last = ARENA_NEW(matching->step->arena, struct unmet, 1);
    **matching->last = unmet;
    matching->last = &(*matching->last)->next;
}

static void check_context(struct matching *matching, enum context_part part, struct bytes facts) {
    struct strvec before = matching->constraints->context_fields[part], now = {0};
    if (part != CONTEXT_VARIABLES) {
        now = context_fields(matching->step, part);
    } else if (!variables_now(matching->step, before, facts, &now)) {
        /* There are no fields to compare. The facts will show which file is to blame. */
        add_unmet(matching, (struct unmet){UNMET_CONTEXT, .part = part});
        return;
    }
    if (!strvec_equal(before, now))
        add_unmet(matching, (struct unmet){UNMET_CONTEXT, part, before, .now = now});
}

static void check_roots(struct matching *matching, struct bytes facts) {
    const struct step *step = matching->step;
    const struct constraints *constraints = matching->constraints;
    struct recording stored = {0};
    bool is_damaged =
        rebase_needs_facts(step, constraints) &&
        !facts_decode(step->arena, facts, constraints->roots, &stored.facts, &stored.fact_count);
    const char *objection = is_damaged ? "the stored result was damaged or incomplete"
                                       : rebase_check(step, constraints, stored, matching->pending);
    if (objection)
        add_unmet(matching, (struct unmet){UNMET_ROOTS, .text = objection});
}

static void check_quoted_lines(struct matching *matching) {
    const struct quoted_lines *quoted = &matching->constraints->quoted;
    if (quoted->lines.size &&
        !digest_equal(quoted->digest, quoted_lines_digest(matching->step, quoted->lines, NULL)))
        add_unmet(matching, (struct unmet){.kind = UNMET_QUOTED_LINES});
}

static void check_searches(struct matching *matching) {
    struct arena *arena = matching->step->arena;
    const struct strvec searches = matching->constraints->searches;
    for (size_t i = 0; i < searches.count; i += 2) {
        const char *found = step_search(matching->step, searches.items[i]);
        if (strcmp(found, searches.items[i + 1]) != 0)
            add_unmet(
                matching,
                (struct unmet){UNMET_SEARCH, .before = {searches.items + i + 1, 1},
                               .now = WORDS(arena, to_real(arena, matching->step->fixed, found)),
                               .text = searches.items[i]});
    }
}

/* One that can draw no diagnostic of its own, and that compilers give no meaning to. */
static bool is_harmless_definition(const char *text) {
    static const char *const special = "defined and and_eq bitand bitor compl not "
                                       "not_eq or or_eq xor xor_eq";
    struct bytes name = macro_name(text);
    char copy[128] = "";
    if (!name.size || name.size >= sizeof copy || isdigit((unsigned char)*text))
        return false;
    memcpy(copy, text, name.size);
    for (size_t i = 0; i < name.size; i++)
        if (!is_word(copy[i]))
            return false;
    if (*copy == '_' || matches_any(copy, special) || (text[name.size] && text[name.size] != '='))
        return false;
    bool quoted = false;
    for (const char *c = text + name.size; *c; c++) {
        quoted ^= *c == '"';
        if (!isalnum((unsigned char)*c) && !strchr(quoted ? "\"=_-+.,:/@ " : "\"=_-+.", *c))
            return false;
        /* A literal's prefix or suffix, or __VA_ARGS__. */
        if (*c == '"' ? isalnum((unsigned char)c[quoted ? -1 : 1]) || (!quoted && c[1] == '_')
                      : !quoted && after_prefix(c, "__"))
            return false;
    }
    return !quoted;
}

/* The text after "-D" or "-U" in a word. */
static const char *definition_in(const char *word) {
    return strlen(word) > 3 ? word + 3 : "";
}

/* Each costs a search of the other definitions, and of every file that the step read. */
enum { MOST_UNCHECKED_MACROS = 256 };

/* Adds the macros that `these` defines otherwise than `those`, and lists the other words in
 * `shared`. Fails if a macro may not be ignored. */
static bool add_macros(struct arena *arena, struct strvec these, struct strvec those,
                       struct strvec *macros, struct strvec *shared) {
    struct table known = {0};
    for (size_t i = 0; i < those.count; i++)
        table_put(arena, &known, bytes_of(those.items[i]), arena);
    for (size_t i = 0; i < these.count; i++) {
        const char *word = these.items[i];
        if (table_get(&known, bytes_of(word))) {
            strvec_push(arena, shared, word);
            continue;
        }
        struct bytes name = macro_name(definition_in(word));
        const char *macro = arena_copy(arena, name.data, name.size);
        if (!after_prefix(word, FIELD_FLAG "-D") || !is_harmless_definition(definition_in(word)) ||
            count_containing(these, macro) > 1 || count_containing(those, macro) > 1)
            return false;
        if (!strvec_has(*macros, macro))
            strvec_push(arena, macros, macro);
        if (macros->count > MOST_UNCHECKED_MACROS)
            return false;
    }
    return true;
}

static void check_defines(struct matching *matching) {
    struct arena *arena = matching->step->arena;
    struct strvec before = matching->constraints->defines, now = matching->step->defines;
    struct strvec *macros = &matching->pending->macros, kept = {0}, inherited = {0};
    if (strvec_equal(before, now) ||
        (matching->constraints->ignores_unused_macros &&
         add_macros(arena, before, now, macros, &kept) &&
         add_macros(arena, now, before, macros, &inherited) && strvec_equal(kept, inherited)))
        return;
    add_unmet(matching, (struct unmet){UNMET_MACROS, .before = before, .now = now});
}

static const struct unmet *check(const struct step *step, const struct constraints *constraints,
                                 struct bytes facts, struct pending_checks *pending, bool goes_on) {
    struct matching matching = {step, constraints, pending, NULL, &matching.first};
    *pending = (struct pending_checks){0};
    check_defines(&matching);
    if (goes_on || !matching.first)
        check_roots(&matching, facts);
    for (int part = 0; (goes_on || !matching.first) && part < CONTEXT_COUNT; part++)
        if (constraints->context & (1U << part))
            check_context(&matching, part, facts);
    if (goes_on || !matching.first)
        check_searches(&matching);
    if (goes_on || !matching.first)
        check_quoted_lines(&matching);
    return matching.first;
}

const struct unmet *constraints_check(const struct step *step,
                                      const struct constraints *constraints, struct bytes facts,
                                      struct pending_checks *pending) {
    return check(step, constraints, facts, pending, false);
}

const struct unmet *constraints_list_unmet(const struct step *step,
                                           const struct constraints *constraints,
                                           struct bytes facts, struct pending_checks *pending) {
    return check(step, constraints, facts, pending, true);
}
