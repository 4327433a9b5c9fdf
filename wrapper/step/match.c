/* Checks a stored result's constraints against a step. */
#include "wrapper/step/constraints.h"

#include "cache/trace/facts.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/program.h"
#include "wrapper/step/defines.h"
#include "wrapper/step/places.h"
#include "wrapper/step/rebase.h"
#include "wrapper/step/sealed.h"
#include "wrapper/step/variables.h"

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
    if (!strvec_equal(before, now) && !ends_with_seal_of(matching->step->arena, before, now))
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

static void check_defines(struct matching *matching) {
    struct arena *arena = matching->step->arena;
    struct strvec now = matching->step->defines,
                  before = defines_unseal(arena, matching->constraints->defines, now);
    if (!strvec_equal(before, now) &&
        !(matching->constraints->ignores_unused_macros &&
          defines_list_differing(arena, before, now, &matching->pending->macros)))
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
