#include "wrapper/why/miss.h"

#include "wrapper/result/portable.h"
#include "wrapper/step/places.h"
#include "wrapper/why/comparison.h"
#include "wrapper/why/tie_text.h"

#include <limits.h>
#include <stdlib.h>

/* Each costs a look at every file that the result depends on. */
enum { MOST_COMPARISONS = 6, MOST_TOLD = 2 };

#define ALSO "; also, "
#define AND_MORE "; and more differs"

struct candidate {
    struct entry_id id;
    struct comparison comparison;
    struct strvec key_fields;
    const char *elsewhere; /* The folder that it was made in, if that is known to be another. */
};

struct search {
    const struct step *step;
    struct candidate *candidates;
    size_t count;
    bool is_own_key; /* This folder is known to have had a result under the key being searched. */
};

static const char *other_folder(const struct step *step, const struct constraints *constraints) {
    const char *made_in = constraints_made_in(constraints);
    for (size_t i = 0; i < constraints->roots.count && i < step->roots.count; i++)
        if (strcmp(constraints->roots.items[i], step->roots.items[i]) != 0 &&
            !(step->has_places && places_is_sandbox(step, i)))
            return constraints->roots.items[i];
    return *made_in && strcmp(made_in, step_place(step)) != 0 ? made_in : NULL;
}

static bool collect(const struct entry_id *id, struct bytes content, void *context) {
    struct search *search = context;
    const struct step *step = search->step;
    struct candidate candidate = {.id = *id, .comparison.step = step};
    struct comparison *comparison = &candidate.comparison;
    content.data = arena_copy(step->arena, content.data, content.size);
    if (!stored_decode(step, content, &comparison->trace, &comparison->constraints))
        return false;
    struct reader reader = reader_of(comparison->constraints.key_fields);
    candidate.key_fields = get_strvec(step->arena, &reader);
    comparison->is_own = search->is_own_key || lookup_is_own(step, id, &comparison->constraints);
    candidate.elsewhere = comparison->is_own ? NULL : other_folder(step, &comparison->constraints);
    *ARENA_PUSH(step->arena, search->candidates, search->count) = candidate;
    /* All that is told of a result under another key is how the keys differ. */
    return !digest_equal(id->key.family, step->key.family) && comparison->is_own;
}

/* Adds the results of the latest related steps with other keys. Returns whether there was one. */
static bool collect_earlier(struct search *search) {
    const struct step *step = search->step;
    struct store_key key, last = step->key;
    bool found = false;
    for (int relation = 0; relation < RELATION_COUNT; relation++) {
        if (!lookup_earlier_key(step, relation, &key))
            continue;
        found = true;
        search->is_own_key = relation != SAME_TEXT;
        if (!digest_equal(key.family, step->key.family) && !digest_equal(key.family, last.family))
            store_find(step->store, &key, false, collect, search, &(struct bypass){0});
        if (relation == SAME_OUTPUT)
            break;
        last = key;
    }
    return found;
}

static void compare(struct candidate *candidate, bool has_rivals) {
    struct comparison *comparison = &candidate->comparison;
    const struct step *step = comparison->step;
    if (digest_equal(candidate->id.key.family, step->key.family)) {
        struct pending_checks pending = compare_constraints(comparison);
        compare_files(comparison);
        if (!comparison->count)
            compare_pending_checks(comparison, &pending);
        return;
    }
    if (comparison->trace.is_imported) {
        compare_files(comparison);
        if (!comparison->count)
            comparison_add(comparison, WEIGHT_OF_COMMAND,
                           (struct difference){{CAUSE_FLAG, ""},
                                               .text = "a flag or a variable is not as for the "
                                                       "imported result"});
        return;
    }
    if (candidate->key_fields.count && step->key_fields.count <= MOST_KEY_FIELDS_KEPT)
        compare_keys(comparison, candidate->key_fields);
    else
        comparison_add(comparison, WEIGHT_OF_COMMAND,
                       (struct difference){{CAUSE_UNKNOWN, ""},
                                           .text = "the command or an input differs, and the "
                                                   "command is too long to have been kept"});
    size_t told = comparison->count;
    /* A changed input is among the files too. */
    if (has_rivals && told && comparison->differences->cause.kind == CAUSE_SOURCE)
        comparison->distance -= WEIGHT_OF_FILE;
    if (has_rivals)
        compare_files(comparison);
    if (comparison->distance < WEIGHT_OF_CONSTRAINT)
        comparison->distance = WEIGHT_OF_FILE;
    comparison->count = told;
}

static int by_preference(const void *first, const void *second) {
    const struct candidate *a = first, *b = second;
    if (a->comparison.is_own != b->comparison.is_own)
        return a->comparison.is_own ? -1 : 1;
    return (a->id.serial < b->id.serial) - (a->id.serial > b->id.serial);
}

/* Of two that are as near, it is this folder's own, and then the later one. */
static const struct candidate *find_nearest(struct search *search) {
    const struct candidate *nearest = NULL;
    unsigned shortest = UINT_MAX;
    qsort(search->candidates, search->count, sizeof *search->candidates, by_preference);
    for (size_t i = 0; i < search->count && i < MOST_COMPARISONS; i++) {
        struct comparison *comparison = &search->candidates[i].comparison;
        unsigned penalty = !comparison->is_own;
        if (shortest <= WEIGHT_OF_CONSTRAINT + penalty)
            break;
        comparison->limit = shortest - penalty;
        compare(&search->candidates[i], search->count > 1);
        if (comparison->distance < comparison->limit) {
            nearest = &search->candidates[i];
            shortest = comparison->distance + penalty;
        }
    }
    return nearest;
}

/* What would have cost the hit anyway comes before what ccshim's caution adds; but a result from
 * another folder is first of all that. */
static int urgency(const struct difference *difference) {
    enum cause_kind kind = difference->cause.kind;
    if (kind == CAUSE_FOLDER)
        return 0;
    return kind == CAUSE_COMPILER ? 1 : kind == CAUSE_FILE_STATUS ? 4 : difference->remedy ? 3 : 2;
}

static struct miss tell(const struct candidate *nearest) {
    enum { LEAST_URGENT = 4 };
    const struct comparison *comparison = &nearest->comparison;
    struct buffer text = {.arena = comparison->step->arena};
    struct miss miss = {0};
    const char *remedy = "";
    size_t told = 0;
    for (int rank = 0; rank <= LEAST_URGENT; rank++)
        for (size_t i = 0; i < comparison->count && told < MOST_TOLD; i++) {
            const struct difference *difference = &comparison->differences[i];
            if (urgency(difference) != rank)
                continue;
            if (told++)
                buffer_add_text(&text, ALSO);
            else
                miss = (struct miss){NULL, difference->cause, difference->culprit};
            if (told == 1 && nearest->elsewhere && difference->cause.kind != CAUSE_FOLDER)
                buffer_format(&text, "compared with the result from %s, ", nearest->elsewhere);
            buffer_add_text(&text, difference->text);
            if (difference->remedy && strcmp(difference->remedy, remedy) != 0)
                buffer_format(&text, "; %s", remedy = difference->remedy);
        }
    if (comparison->count > told)
        buffer_add_text(&text, AND_MORE);
    miss.why = buffer_text(&text);
    return miss;
}

const char *miss_split(struct arena *arena, const char *why, const char **remedy) {
    char *cause = arena_string(arena, why), *last = strrchr(cause, ';');
    if (last && has_suffix(last, " stages hit"))
        *last = '\0';
    char *end = strstr(cause, "; ");
    *remedy = NULL;
    if (!end)
        return cause;
    char *also = strstr(end, ALSO), *more = strstr(end, AND_MORE);
    if (end != also && end != more)
        *remedy = end + strlen("; ");
    if (also || more)
        *(also ? also : more) = '\0';
    *end = '\0';
    return cause;
}

/* Programs often share their first object, and are no kin for that. */
static bool is_another_program(const struct comparison *comparison) {
    bool has_other_name = false;
    for (size_t i = 0; i < comparison->count; i++) {
        struct cause cause = comparison->differences[i].cause;
        has_other_name |= cause.kind == CAUSE_FLAG && after_prefix(cause.subject, "-o");
    }
    return step_only_links(comparison->step) && has_other_name && comparison->count > 1 &&
           !lookup_earlier_key(comparison->step, SAME_OUTPUT, &(struct store_key){0});
}

static struct miss plain_miss(enum cause_kind kind, const char *why) {
    return (struct miss){why, {kind, ""}, NULL};
}

/* The remote's results are found by a digest of all that they depend on, so it cannot tell which
 * of those things differs. */
static struct miss explain_remote(const struct step *step, const struct remote_near_misses *near) {
    const unsigned of_folder = 1U << CONTEXT_CWD | 1U << CONTEXT_LOGICAL_CWD;
    bool has_folder = near->has_pinned_root || (near->context & of_folder);
    bool has_variables = near->context & (1U << CONTEXT_ENVIRONMENT);
    const char *besides = has_folder && has_variables ? "its folder and environment"
                          : has_folder                ? "its folder"
                          : has_variables             ? "its environment"
                                                      : NULL;
    const char *subject = besides ? arena_concat(step->arena, "it is tied to ", besides) : "";
    return (struct miss){
        arena_format(step->arena,
                     "the remote cache has a result for this command, but an input or a program "
                     "differs here%s%s%s",
                     besides ? ", or else " : "", subject,
                     has_folder && !step->settings->of[SETTING_RELOCATE].number ? "; " SET_RELOCATE
                                                                                : ""),
        {CAUSE_REMOTE, subject},
        NULL};
}

struct miss miss_explain(const struct step *step, const struct lookup *lookup,
                         const struct remote_near_misses *elsewhere) {
    struct search search = {.step = step};
    const char *trouble = lookup_trouble(lookup);
    if (trouble)
        return plain_miss(CAUSE_CACHE, trouble);
    if (lookup_saw_entries(lookup))
        store_find(step->store, &step->key, false, collect, &search, &(struct bypass){0});
    if (!search.count && lookup_was_stored(step))
        return plain_miss(CAUSE_EVICTED, "its result was evicted, or the cache was cleared");
    if (lookup_saw_entries(lookup) || !step_is_plain_compile(step))
        store_find(step->store, &step->key, true, collect, &search, &(struct bypass){0});
    bool has_earlier = collect_earlier(&search);
    const struct candidate *nearest = search.count ? find_nearest(&search) : NULL;
    if (nearest && is_another_program(&nearest->comparison)) {
        nearest = NULL;
        has_earlier = false;
    }
    if (nearest && nearest->comparison.count)
        return tell(nearest);
    if (nearest)
        return plain_miss(CAUSE_UNKNOWN, "the cached result did not match a moment ago, but does "
                                         "now, so an input or the cache was being written");
    if (elsewhere && elsewhere->count)
        return explain_remote(step, elsewhere);
    if (has_earlier)
        return plain_miss(CAUSE_EVICTED,
                          "its source or command is not as last time, and the result "
                          "to compare it with was evicted or cleared");
    if (!step->command.input_count)
        return plain_miss(CAUSE_NEW, "it has not been run before with this cache");
    return plain_miss(CAUSE_NEW, step_only_links(step)
                                     ? "it has not been linked before with this cache"
                                     : "it has not been compiled before with this cache");
}
