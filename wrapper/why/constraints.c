/* Says which of a stored result's constraints a step does not meet, and why the result has them. */
#include "wrapper/why/comparison.h"

#include "wrapper/compiler/key_fields.h"
#include "wrapper/step/defines.h"
#include "wrapper/step/sealed.h"
#include "wrapper/why/tie_text.h"

static void add_folder(struct comparison *comparison, const char *folder) {
    const struct step *step = comparison->step;
    struct tie tie = ties_find(comparison->constraints.ties, TIED_TO_FOLDER, folder);
    const char *text =
        arena_concat(step->arena, "the cached result is tied to the folder ", folder);
    text = tie.cause ? arena_format(step->arena, "%s, since %s", text, tie_text(step, tie))
                     : arena_concat(step->arena, text, ", for a reason that is not on record");
    comparison_add(comparison, WEIGHT_OF_CONSTRAINT,
                   (struct difference){{CAUSE_FOLDER, tie_summary(step, tie)},
                                       text,
                                       .remedy = tie_remedy(step, tie)});
}

static void add_roots(struct comparison *comparison, const char *objection) {
    const struct step *step = comparison->step;
    const struct constraints *constraints = &comparison->constraints;
    for (size_t i = 0; i < constraints->roots.count && i < step->roots.count; i++)
        if ((constraints->root_flags[i] & ROOT_PINNED) &&
            strcmp(constraints->roots.items[i], step->roots.items[i]) != 0) {
            add_folder(comparison, constraints->roots.items[i]);
            return;
        }
    bool has_moved = !strvec_equal(constraints->roots, step->roots);
    comparison_add(
        comparison, WEIGHT_OF_CONSTRAINT,
        (struct difference){{has_moved ? CAUSE_FOLDER : CAUSE_CACHE, ""}, .text = objection});
}

/* Why a result depends on a part of its context. */
struct dependence {
    enum cause_kind kind; /* Unless it is a variable that differs. */
    const char *reason;   /* A clause, or NULL if it is not known. */
    const char *remedy;
};

static struct dependence from_tie(const struct comparison *comparison, enum tie_target target,
                                  enum cause_kind kind) {
    struct tie tie = ties_find(comparison->constraints.ties, target, NULL);
    return (struct dependence){kind, tie_text(comparison->step, tie),
                               tie_remedy(comparison->step, tie)};
}

static struct dependence dependence_on(const struct comparison *comparison,
                                       enum context_part part) {
    const struct step *step = comparison->step;
    const struct blob *streams = comparison->trace.streams;
    struct dependence of_unknown_code = from_tie(comparison, TIED_TO_ENVIRONMENT, CAUSE_MACHINE);
    switch (part) {
    case CONTEXT_SPELLING:
    case CONTEXT_ROOTED_SPELLING:
        return from_tie(comparison, TIED_TO_SPELLING, CAUSE_FLAG);
    case CONTEXT_VARIABLES:
        of_unknown_code.remedy = "list the variables that do not matter in ignore_env";
        return of_unknown_code;
    case CONTEXT_DISPLAY:
    case CONTEXT_MERGING:
        return streams[STREAM_OUT].size || streams[STREAM_ERR].size
                   ? (struct dependence){CAUSE_MACHINE, "the step prints messages", NULL}
                   : of_unknown_code;
    case CONTEXT_PROCESSOR:
        return step->command.native
                   ? (struct dependence){CAUSE_MACHINE,
                                         "a flag such as -march=native asks about it",
                                         "name the processor in that flag"}
                   : of_unknown_code;
    case CONTEXT_SEED:
        return (struct dependence){CAUSE_FLAG, "debug information (-g) records it", NULL};
    case CONTEXT_EPOCH:
        return (struct dependence){CAUSE_VARIABLE, "the result may hold a date", NULL};
    case CONTEXT_FAMILY_ENVIRONMENT:
        return (struct dependence){
            CAUSE_VARIABLE, arena_concat(step->arena, step_family(step)->name, " may read it"),
            NULL};
    case CONTEXT_LTO_JOBS:
        return (struct dependence){CAUSE_MACHINE,
                                   "it decides how gcc runs the parts of an LTO link", NULL};
    case CONTEXT_ROOT_LENGTHS:
        return (struct dependence){
            CAUSE_FOLDER, "the step prints messages whose lines are broken to fit a width", NULL};
    case CONTEXT_STRICT_KEY:
        return (struct dependence){CAUSE_FLAG, "a specs file or a configuration file adds flags",
                                   NULL};
    case CONTEXT_HARMLESS:
        return (struct dependence){CAUSE_FLAG, "the result rests on what was declared harmless",
                                   "use the same declarations everywhere"};
    default:
        return of_unknown_code;
    }
}

/* An imported result has one hash of the whole part, which does not tell what in it differs. */
static struct difference sealed_difference(enum context_part part, enum cause_kind kind) {
    if (part == CONTEXT_DISPLAY)
        return (struct difference){{kind, "the terminal"},
                                   .text = "the terminal is not as for the imported result"};
    if (kind == CAUSE_FLAG)
        return (struct difference){{kind, ""}, .text = "a flag is not as for the imported result"};
    return (struct difference){{CAUSE_VARIABLE, ""},
                               .text = "a variable is not as for the imported result"};
}

static void add_context(struct comparison *comparison, const struct unmet *unmet) {
    const struct step *step = comparison->step;
    struct comparison fields = {.step = step, .is_own = comparison->is_own};
    struct dependence dependence = dependence_on(comparison, unmet->part);
    bool is_spelling = unmet->part == CONTEXT_SPELLING || unmet->part == CONTEXT_ROOTED_SPELLING;
    /* What describes the machine is the same thing in every folder. */
    fields.is_own |= dependence.kind == CAUSE_MACHINE;
    if (has_seal(unmet->before))
        comparison_add(&fields, 0, sealed_difference(unmet->part, dependence.kind));
    else
        compare_fields(&fields, unmet->before, unmet->now);
    for (size_t i = 0; i < fields.count; i++) {
        struct difference difference = fields.differences[i];
        if (i && fields.differences[i - 1].cause.kind != CAUSE_VARIABLE)
            break;
        if (difference.cause.kind != CAUSE_VARIABLE)
            difference.cause.kind = dependence.kind;
        if (dependence.reason)
            difference.text =
                arena_format(step->arena, "%s, %s, since %s", difference.text,
                             is_spelling ? "and the command must match as typed" : "which counts",
                             dependence.reason);
        difference.remedy = dependence.remedy;
        difference.culprit = NULL;
        /* Of two results that differ only in variables, the one with fewer of them is nearer. */
        bool is_several =
            difference.cause.kind == CAUSE_VARIABLE && strchr(difference.cause.subject, ' ');
        comparison_add(comparison, WEIGHT_OF_CONSTRAINT + (is_several || is_spelling), difference);
    }
}

static void add_search(struct comparison *comparison, const struct unmet *unmet) {
    const char *before = with_real_names(comparison->step, *unmet->before.items),
               *now = *unmet->now.items;
    if (strchr(unmet->text, '/')) {
        comparison_add(
            comparison, WEIGHT_OF_FILE,
            (struct difference){{CAUSE_COMPILER, unmet->text},
                                .text = arena_format(comparison->step->arena,
                                                     "%s leads to %s instead of %s", unmet->text,
                                                     *now ? now : "no link", before)});
        return;
    }
    comparison_add(comparison, WEIGHT_OF_FILE,
                   (struct difference){
                       {CAUSE_COMPILER, unmet->text},
                       .text = arena_format(
                           comparison->step->arena,
                           "for the compiler's program %s, PATH leads to %s instead of %s",
                           unmet->text, *now ? now : "nothing", *before ? before : "nothing")});
}

struct pending_checks compare_constraints(struct comparison *comparison) {
    struct pending_checks pending;
    bool has_moved = false;
    for (const struct unmet *unmet = constraints_list_unmet(
             comparison->step, &comparison->constraints, comparison->trace.facts, &pending);
         unmet; unmet = unmet->next) {
        enum context_part part = unmet->part;
        if (unmet->kind == UNMET_MACROS) {
            compare_fields(comparison, unmet->before, unmet->now);
        } else if (unmet->kind == UNMET_SEARCH) {
            add_search(comparison, unmet);
        } else if (unmet->kind == UNMET_QUOTED_LINES) {
            comparison->quotes_differ = true;
        } else if (unmet->kind == UNMET_ROOTS) {
            add_roots(comparison, unmet->text);
            has_moved = true;
        } else if (part == CONTEXT_CWD || part == CONTEXT_LOGICAL_CWD) {
            if (!has_moved)
                add_folder(comparison, unmet->before.count ? *unmet->before.items : "");
            has_moved = true;
        } else if ((part != CONTEXT_SPELLING && part != CONTEXT_ROOTED_SPELLING) ||
                   !comparison->count) {
            /* Otherwise the command differs only because its folder or its macros do. */
            add_context(comparison, unmet);
        }
    }
    return pending;
}

void compare_pending_checks(struct comparison *comparison, const struct pending_checks *pending) {
    const struct step *step = comparison->step;
    if (comparison->quotes_differ) {
        comparison_add(
            comparison, WEIGHT_OF_FILE,
            (struct difference){{CAUSE_SOURCE, ""},
                                "only comments differ, but one is on a line that a warning quotes",
                                .remedy = "fix the warning"});
        return;
    }
    if (pending->macros.count)
        compare_fields(comparison,
                       defines_unseal(step->arena, comparison->constraints.defines, step->defines),
                       step->defines);
    if (!pending->roots.count || pending->macros.count)
        return;
    struct strvec ways = {0};
    if (pending->checks & ROOT_CHECK_MACROS)
        strvec_push(step->arena, &ways, "__FILE__");
    if ((pending->checks & ROOT_CHECK_TYPE_NAMES) && !(pending->checks & ROOT_CHECK_MACROS))
        strvec_push(step->arena, &ways, "the name of a lambda or an unnamed type");
    if (pending->checks & ROOT_CHECK_INCLUDES)
        strvec_push(step->arena, &ways, "where an include leads");
    const char *way = ways.count > 1
                          ? arena_format(step->arena, "%s or %s", ways.items[0], ways.items[1])
                      : ways.count ? ways.items[0]
                                   : "what the preprocessor sees";
    bool lacks_map =
        (pending->checks & ROOT_CHECK_MACROS) && !step->settings->of[SETTING_RELOCATE].number;
    comparison_add(comparison, WEIGHT_OF_CONSTRAINT,
                   (struct difference){
                       {CAUSE_FOLDER, way},
                       arena_format(step->arena, "the result may depend on the path %s, through %s",
                                    pending->roots.items[0], way),
                       .remedy = lacks_map ? SET_RELOCATE : USE_RELATIVE});
}
