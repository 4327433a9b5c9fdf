#include "wrapper/result/lookup.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/result/host_local.h"
#include "wrapper/result/locales.h"
#include "wrapper/result/portable.h"
#include "wrapper/result/save.h"
#include "wrapper/step/preprocessor_check.h"
#include "wrapper/step/rebase.h"

enum { MOST_CANDIDATES = 4 };

struct lookup {
    const struct step *step;
    struct hit *hit;
    bool found, saw_entries, saw_damage;
    struct bypass bypass;
    struct bytes candidates[MOST_CANDIDATES]; /* Traces that lack only a preprocessor check. */
    size_t candidate_count;
    struct result basis;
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

struct check lookup_check_for(const struct hit *hit, const struct constraints *constraints) {
    const struct step *step = hit->step;
    /* Without roles the outputs are as they were, and one may rightly be an input too. */
    bool has_roles = step->names.main && !constraints_fix_spelling(constraints);
    return (struct check){.arena = step->arena,
                          .memo = &step->store->memo,
                          .roots = step->roots,
                          .outputs = hit->nodes,
                          .output_count = has_roles ? hit->node_count : 0};
}

static bool try_match(struct lookup *lookup, struct bytes content, struct match *match) {
    const struct step *step = lookup->step;
    if (!stored_decode(step, content, &match->trace, &match->constraints) ||
        constraints_check(step, &match->constraints, match->trace.facts, &match->pending) ||
        restore_prepare(lookup->hit, step, &match->trace))
        return false;
    match->check = lookup_check_for(lookup->hit, &match->constraints);
    return stored_facts_hold(step, &match->trace, &match->constraints, &match->check);
}

static bool accept(struct lookup *lookup, const struct match *match) {
    struct hit *hit = lookup->hit;
    hit->remark = match->check.by_outline ? "only comments changed" : NULL;
    bool is_loaded = restore_load(hit, &match->constraints);
    if (is_loaded && hit->step->stage) {
        lookup->basis.constraints = match->constraints;
        is_loaded = facts_decode(hit->step->arena, match->trace.facts, hit->step->roots,
                                 &lookup->basis.facts, &lookup->basis.fact_count);
    }
    lookup->saw_damage |= !is_loaded;
    return is_loaded;
}

static bool was_made_here(const struct step *step, const struct constraints *constraints) {
    return !strcmp(constraints_made_in(constraints), step_place(step)) &&
           strvec_equal(constraints->roots, step->roots);
}

/* Names an entry as this folder uses it. */
static struct bytes name_of_use(const struct step *step, const struct entry_id *id) {
    struct buffer name = {.arena = step->arena};
    buffer_add(&name, id, sizeof *id);
    put_string(&name, step_place(step));
    put_strvec(&name, step->roots);
    return buffer_bytes(&name);
}

bool lookup_is_own(const struct step *step, const struct entry_id *id,
                   const struct constraints *constraints) {
    return was_made_here(step, constraints) ||
           memo_get(&step->store->memo, MEMO_USED_HERE, name_of_use(step, id), NULL, 0);
}

/* After the first hit on another folder's result, later misses here are told as changes to it. */
static void adopt(const struct step *step, const struct entry_id *id,
                  const struct constraints *constraints) {
    if (lookup_is_own(step, id, constraints))
        return;
    memo_put(&step->store->memo, MEMO_USED_HERE, name_of_use(step, id), NULL, 0);
    lookup_remember(step);
}

static bool visit(const struct entry_id *id, struct bytes content, void *context) {
    struct lookup *lookup = context;
    struct match match;
    bool is_of_other_locale = !digest_equal(id->key.family, lookup->step->key.family);
    lookup->saw_entries |= !is_of_other_locale;
    if (lookup->step->stage)
        content.data = arena_copy(lookup->step->arena, content.data, content.size);
    if (!try_match(lookup, content, &match) ||
        (is_of_other_locale &&
         (!match.trace.is_imported ||
          host_local_of(lookup->step, &match.trace, &match.constraints).minds_locale)))
        return false;
    if (match.pending.macros.count || match.pending.roots.count) {
        if (lookup->candidate_count < MOST_CANDIDATES)
            lookup->candidates[lookup->candidate_count++] = (struct bytes){
                arena_copy(lookup->step->arena, content.data, content.size), content.size};
        return false;
    }
    lookup->hit->id = *id;
    lookup->found = accept(lookup, &match);
    if (lookup->found)
        adopt(lookup->step, id, &match.constraints);
    return lookup->found;
}

static bool find(struct lookup *lookup, struct store_key key, bool other_variants,
                 struct hit *hit) {
    const struct step *step = lookup->step;
    lookup->hit = hit;
    lookup->found = false;
    bool done = store_find(step->store, &key, other_variants, visit, lookup, &lookup->bypass);
    return done && lookup->found;
}

bool lookup_exact(struct lookup *lookup, struct hit *hit) {
    lookup->candidate_count = 0;
    return find(lookup, lookup->step->key, false, hit);
}

static bool find_in_other_locales(struct lookup *lookup, struct hit *hit) {
    const struct step *step = lookup->step;
    struct locales locales = locales_load(&step->store->folder);
    for (size_t i = 0; i < locales.count; i++) {
        struct store_key key = locales_key(step, locales.sets[i]);
        if (!digest_equal(key.family, step->key.family) &&
            (find(lookup, key, false, hit) || find(lookup, key, true, hit)))
            return true;
    }
    return false;
}

static void save_confirmed(const struct step *step, struct match *match, struct entry_id *id) {
    rebase_settle(step, &match->constraints);
    match->constraints.defines = step->defines;
    if (match->trace.is_imported)
        match->constraints.key_fields = constraints_key_fields(step);
    *id = (struct entry_id){0};
    if (!step->store->folder.read_only)
        save_trace(step, &match->trace, &match->constraints,
                   hash_of(match->trace.facts.data, match->trace.facts.size, 0), NULL, id,
                   &(struct bypass){0});
}

bool lookup_near(struct lookup *lookup, struct hit *hit) {
    const struct step *step = lookup->step;
    if (step_is_plain_compile(step) &&
        (find(lookup, step->key, true, hit) || find_in_other_locales(lookup, hit)))
        return true;
    for (size_t i = 0; i < lookup->candidate_count; i++) {
        struct match match;
        struct fact *facts;
        size_t count;
        if (!try_match(lookup, lookup->candidates[i], &match) ||
            !facts_decode(step->arena, match.trace.facts, step->roots, &facts, &count))
            continue;
        if (macros_are_mentioned(facts, count, match.pending.macros))
            continue;
        /* One preprocessor run is all that a miss should pay. */
        if (!preprocessor_confirms(step, &match.pending) ||
            !try_match(lookup, lookup->candidates[i], &match) || !accept(lookup, &match))
            return false;
        hit->remark = match.pending.macros.count ? "the macros that differ are unused"
                                                 : "the result does not hold the checkout's path";
        save_confirmed(step, &match, &hit->id);
        adopt(step, &hit->id, &match.constraints);
        return true;
    }
    return false;
}

struct result lookup_basis(const struct lookup *lookup) {
    return lookup->basis;
}

const char *lookup_trouble(const struct lookup *lookup) {
    return lookup->saw_damage      ? "the stored result was damaged or incomplete"
           : lookup->bypass.reason ? reason_text(lookup->bypass.reason)
                                   : NULL;
}

bool lookup_saw_entries(const struct lookup *lookup) {
    return lookup->saw_entries;
}

static struct bytes name_by(const struct step *step, enum relation relation) {
    struct arena *arena = step->arena;
    const struct argument *source = step->command.source;
    const char *program =
        step_only_links(step) && step_output(step) ? path_name(step_output(step)) : "";
    /* At fixed names, files that many compiles share come before the source. */
    bool takes_last = step->fixed && !step_only_links(step);
    const char *text = NULL;
    for (size_t i = 0; relation == SAME_TEXT && i < step->key_fields.count; i++)
        if (*step->key_fields.items[i] == *FIELD_CONTENT && (!text || takes_last))
            text = step->key_fields.items[i];
    if (text)
        return bytes_of(arena_concat(arena, text, program));
    const char *output = relation == SAME_OUTPUT ? step_output(step) : NULL;
    /* A link is known by its output, whatever its first input is. */
    if (output && step_only_links(step))
        return bytes_of(arena_concat(arena, "-o", path_join(arena, step_place(step), output)));
    const char *name =
        path_join(arena, step_place(step), source ? source->value : step->compiler.path);
    return bytes_of(output ? arena_concat(arena, name, path_join(arena, step_place(step), output))
                           : name);
}

void lookup_remember(const struct step *step) {
    struct memo *memo = &step->store->memo;
    if (step->stage)
        return;
    for (int relation = 0; relation < RELATION_COUNT; relation++)
        memo_put(memo, MEMO_LATEST_KEY, name_by(step, relation), &step->key, sizeof step->key);
    memo_put(memo, MEMO_WAS_STORED, VARIABLE_BYTES(step->key), NULL, 0);
}

bool lookup_was_stored(const struct step *step) {
    return memo_get(&step->store->memo, MEMO_WAS_STORED, VARIABLE_BYTES(step->key), NULL, 0);
}

bool lookup_earlier_key(const struct step *step, enum relation relation, struct store_key *key) {
    return memo_get(&step->store->memo, MEMO_LATEST_KEY, name_by(step, relation), key, sizeof *key);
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
        if (lookup_earlier_key(step, relation, &earlier))
            store_find(step->store, &earlier, false, copy_content, &content, &(struct bypass){0});
    /* An archive must not choose which files are sent to a worker. */
    bool found = trace_decode(step->arena, buffer_bytes(&content), &trace) && !trace.exit_code &&
                 !trace.is_imported;
    *recording = (struct recording){.effects = trace.effects, .effect_count = trace.effect_count};
    return found && constraints_decode(step->arena, trace.constraints, constraints) &&
           facts_decode(step->arena, trace.facts,
                        constraints->roots.count == step->roots.count ? step->roots
                                                                      : constraints->roots,
                        &recording->facts, &recording->fact_count);
}
