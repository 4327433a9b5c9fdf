#include "wrapper/result/lookup.h"

#include "cache/trace/facts.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/result/save.h"
#include "wrapper/step/preprocessor_check.h"
#include "wrapper/step/rebase.h"

#include <unistd.h>

enum { MOST_CANDIDATES = 4 };

/* How near a trace came. The nearest one's cause is the one to tell. */
enum nearness { NONE, OTHER_VARIANT, OTHER_CONSTRAINTS, OTHER_FACTS, UNCONFIRMED };

struct lookup {
    const struct step *step;
    struct hit *hit;
    bool found, other_variants;
    struct bypass bypass;
    enum nearness nearness;
    const char *why, *culprit;
    struct bytes candidates[MOST_CANDIDATES]; /* Traces that lack only a preprocessor check. */
    size_t candidate_count;
};

/* A trace, unpacked and set against the step. */
struct match {
    struct trace trace;
    struct constraints constraints;
    struct pending_checks pending;
    struct check check;
};

struct lookup *lookup_begin(const struct step *step) {
    struct lookup *lookup = ARENA_NEW(step->arena, struct lookup, 1);
    lookup->step = step;
    return lookup;
}

static bool is_nearer(const struct lookup *lookup, enum nearness nearness) {
    return (lookup->other_variants ? OTHER_VARIANT : nearness) > lookup->nearness;
}

static bool reject(struct lookup *lookup, enum nearness nearness, const char *why) {
    if (is_nearer(lookup, nearness)) {
        lookup->nearness = lookup->other_variants ? OTHER_VARIANT : nearness;
        lookup->why = why;
    }
    return false;
}

static const char *shadowed_file(const struct step *step, const struct match *match) {
    struct fact *facts;
    size_t count;
    if (facts_decode(step->arena, match->trace.facts, step->roots, &facts, &count))
        for (size_t i = 0; i < count; i++)
            if (fact_has_content(&facts[i]) &&
                !strcmp(path_name(facts[i].path), path_name(match->check.path)))
                return facts[i].path;
    return NULL;
}

static const char *describe_change(const struct step *step, const struct match *match) {
    const struct check *check = &match->check;
    if (!check->path)
        return "two of its files or folders became, or ceased to be, one and the same";
    const char *shadowed = check->change == CHANGE_APPEARED && access(check->path, F_OK) == 0
                               ? shadowed_file(step, match)
                               : NULL;
    if (shadowed)
        return arena_format(step->arena, "%s now shadows %s", check->path, shadowed);
    return arena_format(step->arena, "%s%s %s",
                        check->asks & ASK_RUN ? "the compiler's program " : "", check->path,
                        check->change == CHANGE_APPEARED   ? "appeared"
                        : check->change == CHANGE_VANISHED ? "is gone"
                        : check->change == CHANGE_ALIASES  ? "is also an output"
                                                           : "changed");
}

static bool try_match(struct lookup *lookup, struct bytes content, struct match *match) {
    const struct step *step = lookup->step;
    struct hit *hit = lookup->hit;
    if (!trace_decode(step->arena, content, &match->trace) ||
        !constraints_decode(step->arena, match->trace.constraints, &match->constraints))
        return false;
    const char *why =
        constraints_check(step, &match->constraints, match->trace.facts, &match->pending);
    if (why || (why = restore_prepare(hit, step, &match->trace)))
        return reject(lookup, OTHER_CONSTRAINTS, why);
    match->check = (struct check){.arena = step->arena,
                                  .memo = &step->store->memo,
                                  .roots = step->roots,
                                  .outputs = hit->nodes,
                                  .output_count = hit->node_count};
    /* Without roles the outputs are as they were, and one may rightly be an input too. */
    if (!step->names.main || (match->constraints.context & (1U << CONTEXT_SPELLING)))
        match->check.output_count = 0;
    if (facts_check(&match->check, match->trace.facts))
        return true;
    if (lookup->other_variants) {
        why = fields_difference(step->arena, match->constraints.defines, step->defines);
    } else if (is_nearer(lookup, OTHER_FACTS)) {
        why = describe_change(step, match);
        lookup->culprit = match->check.path;
    }
    return reject(lookup, OTHER_FACTS, why);
}

static bool accept(struct lookup *lookup, const struct match *match) {
    struct hit *hit = lookup->hit;
    hit->remark = match->check.by_outline ? "only comments changed" : NULL;
    return restore_load(hit, &match->constraints) ||
           reject(lookup, UNCONFIRMED, "the stored result was damaged or incomplete");
}

static bool visit(const struct entry_id *id, struct bytes content, void *context) {
    struct lookup *lookup = context;
    struct match match;
    if (!try_match(lookup, content, &match))
        return false;
    if (match.pending.macros.count || match.pending.roots.count) {
        if (lookup->candidate_count < MOST_CANDIDATES)
            lookup->candidates[lookup->candidate_count++] = (struct bytes){
                arena_copy(lookup->step->arena, content.data, content.size), content.size};
        return false;
    }
    lookup->hit->id = *id;
    return lookup->found = accept(lookup, &match);
}

static bool find(struct lookup *lookup, bool other_variants, struct hit *hit) {
    const struct step *step = lookup->step;
    lookup->hit = hit;
    lookup->found = false;
    lookup->other_variants = other_variants;
    bool done = store_find(step->store, &step->key, other_variants, visit, lookup, &lookup->bypass);
    lookup->other_variants = false;
    return done && lookup->found;
}

bool lookup_exact(struct lookup *lookup, struct hit *hit) {
    lookup->candidate_count = 0;
    return find(lookup, false, hit);
}

static const char *describe_pending_checks(const struct step *step, const struct match *match) {
    if (match->pending.macros.count)
        return fields_difference(step->arena, match->constraints.defines, step->defines);
    if (!(match->pending.checks & ROOT_CHECK_MACROS))
        return arena_format(step->arena, "the result may depend on the path %s, through %s",
                            match->pending.roots.items[0],
                            match->pending.checks & ROOT_CHECK_INCLUDES ? "where an include leads"
                                                                        : "the name of a type");
    return arena_format(step->arena,
                        "the result may depend on the path %s, through __FILE__; set relocate = on "
                        "to share results between checkouts",
                        match->pending.roots.items[0]);
}

static void save_confirmed(const struct step *step, struct match *match, struct entry_id *id) {
    rebase_settle(step, &match->constraints);
    match->constraints.defines = step->defines;
    *id = (struct entry_id){0};
    if (!step->store->folder.read_only)
        save_trace(step, &match->trace, &match->constraints,
                   hash_of(match->trace.facts.data, match->trace.facts.size, 0), NULL, id,
                   &(struct bypass){0});
}

bool lookup_near(struct lookup *lookup, struct hit *hit) {
    const struct step *step = lookup->step;
    if (step_is_plain_compile(step) && find(lookup, true, hit))
        return true;
    for (size_t i = 0; i < lookup->candidate_count; i++) {
        struct match match;
        struct fact *facts;
        size_t count;
        if (!try_match(lookup, lookup->candidates[i], &match) ||
            !facts_decode(step->arena, match.trace.facts, step->roots, &facts, &count))
            continue;
        const char *why = describe_pending_checks(step, &match);
        reject(lookup, match.pending.macros.count ? OTHER_VARIANT : UNCONFIRMED, why);
        if (macros_are_mentioned(facts, count, match.pending.macros))
            continue;
        /* One preprocessor run is all that a miss should pay. */
        if (!preprocessor_confirms(step, &match.pending) ||
            !try_match(lookup, lookup->candidates[i], &match) || !accept(lookup, &match))
            return false;
        hit->remark = match.pending.macros.count ? "the macros that differ are unused"
                                                 : "the result does not hold the checkout's path";
        save_confirmed(step, &match, &hit->id);
        return true;
    }
    return false;
}

/* The names by which an earlier step may be related to this one, nearest first. */
enum relation { SAME_OUTPUT, SAME_SOURCE, SAME_TEXT, RELATION_COUNT };

static struct bytes name_by(const struct step *step, enum relation relation) {
    struct arena *arena = step->arena;
    const struct argument *source = step->command.source;
    for (size_t i = 0; relation == SAME_TEXT && i < step->key_fields.count; i++)
        if (*step->key_fields.items[i] == *FIELD_CONTENT)
            return bytes_of(step->key_fields.items[i]);
    const char *output = relation == SAME_OUTPUT ? step_output(step) : NULL;
    const char *name = path_join(arena, step->cwd, source ? source->value : step->compiler.path);
    return bytes_of(output ? arena_concat(arena, name, path_join(arena, step->cwd, output)) : name);
}

void lookup_remember(const struct step *step) {
    struct memo *memo = &step->store->memo;
    for (int relation = 0; relation < RELATION_COUNT; relation++)
        memo_put(memo, MEMO_LATEST_KEY, name_by(step, relation), &step->key, sizeof step->key);
    memo_put(memo, MEMO_WAS_STORED, VARIABLE_BYTES(step->key), NULL, 0);
}

static bool compare_key_fields(const struct entry_id *id, struct bytes content, void *context) {
    struct lookup *lookup = context;
    const struct step *step = lookup->step;
    struct trace trace;
    struct constraints constraints;
    (void)id;
    if (!trace_decode(step->arena, content, &trace) ||
        !constraints_decode(step->arena, trace.constraints, &constraints))
        return false;
    struct reader reader = reader_of(constraints.key_fields);
    struct strvec before = get_strvec(step->arena, &reader), now = {0};
    if (!before.count)
        return false;
    strvec_extend(step->arena, &before, constraints.defines);
    strvec_extend(step->arena, &now, step->key_fields);
    strvec_extend(step->arena, &now, step->defines);
    lookup->why = fields_difference(step->arena, before, now);
    return true;
}

const char *lookup_explain(struct lookup *lookup) {
    const struct step *step = lookup->step;
    struct memo *memo = &step->store->memo;
    struct store_key earlier;
    if (lookup->nearness > OTHER_VARIANT)
        return lookup->why;
    if (lookup->bypass.reason)
        return reason_text(lookup->bypass.reason);
    if (memo_get(memo, MEMO_WAS_STORED, VARIABLE_BYTES(step->key), NULL, 0))
        return "its result was evicted, or the cache was cleared";
    int relation = 0;
    while (relation < RELATION_COUNT &&
           !memo_get(memo, MEMO_LATEST_KEY, name_by(step, relation), &earlier, sizeof earlier))
        relation++;
    if (relation == RELATION_COUNT)
        return lookup->why ? lookup->why : "it has not been compiled before";
    store_find(step->store, &earlier, false, compare_key_fields, lookup, &lookup->bypass);
    if (lookup->why && relation == SAME_TEXT && step->opaque)
        return arena_format(step->arena, "%s, and paths are compared as typed because of %s",
                            lookup->why, step->opaque);
    return lookup->why ? lookup->why : "it has changed, and the earlier result was evicted";
}

const char *lookup_culprit(const struct lookup *lookup) {
    return lookup->nearness == OTHER_FACTS ? lookup->culprit : NULL;
}

static bool copy_content(const struct entry_id *id, struct bytes content, void *buffer) {
    (void)id;
    buffer_add(buffer, content.data, content.size);
    return true;
}

bool lookup_precedent(const struct step *step, struct constraints *constraints,
                      struct recording *recording) {
    struct buffer content = {.arena = step->arena};
    struct store_key earlier = step->key;
    struct trace trace;
    store_find(step->store, &earlier, false, copy_content, &content, &(struct bypass){0});
    for (int relation = 0; !content.size && relation < SAME_TEXT; relation++)
        if (memo_get(&step->store->memo, MEMO_LATEST_KEY, name_by(step, relation), &earlier,
                     sizeof earlier))
            store_find(step->store, &earlier, false, copy_content, &content, &(struct bypass){0});
    bool found = trace_decode(step->arena, buffer_bytes(&content), &trace) && !trace.exit_code;
    *recording = (struct recording){.effects = trace.effects, .effect_count = trace.effect_count};
    return found && constraints_decode(step->arena, trace.constraints, constraints) &&
           facts_decode(step->arena, trace.facts,
                        constraints->roots.count == step->roots.count ? step->roots
                                                                      : constraints->roots,
                        &recording->facts, &recording->fact_count);
}
