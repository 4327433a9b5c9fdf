/* Checks a stored result's constraints against a step. */
#include "wrapper/step/constraints.h"

#include "cache/trace/facts.h"
#include "cache/util/paths.h"
#include "cache/util/table.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/compiler/program.h"
#include "wrapper/step/rebase.h"
#include "wrapper/step/variables.h"

#include <ctype.h>

static const char *check_context(const struct step *step, const struct constraints *constraints,
                                 enum context_part part) {
    struct strvec before = constraints->context_fields[part], now = context_fields(step, part);
    if (strvec_equal(before, now))
        return NULL;
    if (part != CONTEXT_CWD && part != CONTEXT_LOGICAL_CWD)
        return fields_difference(step->arena, before, now);
    const char *path = before.count ? before.items[0] : "";
    if (step->opaque)
        return arena_format(
            step->arena, "the cached result was made in %s, and may depend on that because of %s",
            path, step->opaque);
    if (constraints->context & (1U << CONTEXT_ENVIRONMENT))
        return arena_format(step->arena, "the cached result was made in %s, by an unknown program",
                            path);
    return rebase_path_is_held(step, path);
}

static const char *check_roots(const struct step *step, const struct constraints *constraints,
                               struct bytes facts, struct pending_checks *pending) {
    struct recording stored = {0};
    if (rebase_needs_facts(step, constraints) &&
        !facts_decode(step->arena, facts, constraints->roots, &stored.facts, &stored.fact_count))
        return "the stored result was damaged or incomplete";
    return rebase_check(step, constraints, stored, pending);
}

static const char *check_searches(const struct step *step, const struct constraints *constraints) {
    for (size_t i = 0; i < constraints->searches.count; i += 2) {
        const char *name = constraints->searches.items[i];
        const char *found = program_on_path(step->arena, name);
        if (strcmp(found ? step_fixed(step, found) : "", constraints->searches.items[i + 1]) != 0)
            return arena_format(step->arena, "PATH now leads to %s for the compiler's program %s",
                                found ? found : "nothing", name);
    }
    return NULL;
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

static const char *check_defines(const struct step *step, const struct constraints *constraints,
                                 struct pending_checks *pending) {
    struct arena *arena = step->arena;
    struct strvec before = constraints->defines, now = step->defines, kept = {0}, inherited = {0};
    if (strvec_equal(before, now))
        return NULL;
    if (constraints->ignores_unused_macros &&
        add_macros(arena, before, now, &pending->macros, &kept) &&
        add_macros(arena, now, before, &pending->macros, &inherited) &&
        strvec_equal(kept, inherited))
        return NULL;
    return fields_difference(arena, before, now);
}

const char *constraints_check(const struct step *step, const struct constraints *constraints,
                              struct bytes facts, struct pending_checks *pending) {
    *pending = (struct pending_checks){0};
    const char *why = check_defines(step, constraints, pending);
    why = why ? why : check_roots(step, constraints, facts, pending);
    for (int part = 0; !why && part < CONTEXT_COUNT; part++)
        if (constraints->context & (1U << part))
            why = part == CONTEXT_VARIABLES
                      ? variables_check(step, constraints->context_fields[part], facts)
                      : check_context(step, constraints, part);
    return why ? why : check_searches(step, constraints);
}
