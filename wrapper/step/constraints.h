/* Constraints: the conditions, besides its facts about files, under which a stored result may be
 * used.
 *
 * Examples are "the working directory is /a", "the macros are these" and "PATH leads to this
 * assembler". infer.h works them out after a run, and constraints_check tests them before a hit. */
#pragma once

#include "wrapper/compiler/dependencies.h"
#include "wrapper/step/context.h"
#include "wrapper/step/quoted_lines.h"
#include "wrapper/step/ties.h"

/* What it takes to use a result with one of its roots elsewhere. Stored: never renumber. */
enum root_flag {
    ROOT_PINNED = 1,    /* It cannot be. */
    ROOT_CANONICAL = 4, /* It must have no shorter real path: see linked_roots.h. */
    /* The preprocessor must show that: */
    ROOT_CHECK_MACROS = 2,     /* __FILE__ and its kin put the root in no token; */
    ROOT_CHECK_TYPE_NAMES = 8, /* nothing asks for the name of a type, which may have its file; */
    ROOT_CHECK_INCLUDES = 16,  /* each include leads to the same file, moved. */
    /* The step may try paths that the preprocessor does not list. No file under the root may be
     * missing from that list, and what was absent must be absent from the old root too. */
    ROOT_CHECK_UNLISTED = 32,
    ROOT_IN_MESSAGES = 64,    /* Its files are renamed in the messages: see message_paths.h. */
    ROOT_FOLLOWS_OUTER = 128, /* It must keep its place in the root around it: see nesting.h. */
    ROOT_CHECKS = ROOT_CHECK_MACROS | ROOT_CHECK_TYPE_NAMES | ROOT_CHECK_INCLUDES,
};

struct constraints {
    unsigned context; /* A bit for each enum context_part that the result depends on. */
    struct strvec context_fields[CONTEXT_COUNT];
    struct strvec roots;
    unsigned char *root_flags;
    struct strvec confirmed_roots; /* Other roots, at which ROOT_CHECK_INCLUDES has passed. */
    struct strvec defines;
    bool ignores_unused_macros;
    enum dependency_style dependency_style;
    struct strvec dependency_targets;
    struct quoted_lines quoted;

    struct strvec searches;  /* In pairs: a name for step_search, and what was found. */
    struct bytes key_fields; /* From constraints_key_fields, for `why`. */
    struct ties ties;        /* The causes of the constraints, also for `why`. */
};

/* Whether the arguments must be as they were typed, at least apart from their roots. */
static inline bool constraints_fix_spelling(const struct constraints *constraints) {
    return constraints->context & (1U << CONTEXT_SPELLING | 1U << CONTEXT_ROOTED_SPELLING);
}

void constraints_add(struct constraints *constraints, const struct step *step,
                     enum context_part part);

enum { MOST_KEY_FIELDS_KEPT = 4096 };

/* The step's key fields as an encoded strvec, which is empty if there are more; and its folder. */
struct bytes constraints_key_fields(const struct step *step);
/* That folder, or "" if it was not stored. */
const char *constraints_made_in(const struct constraints *constraints);

struct bytes constraints_encode(struct arena *arena, const struct constraints *constraints);
/* The constraints point into `encoded`. */
bool constraints_decode(struct arena *arena, struct bytes encoded, struct constraints *constraints);
/* A hash that is equal for constraints that ask for the same things. */
uint64_t constraints_identity(struct arena *arena, const struct constraints *constraints);

/* What only the preprocessor can settle: see preprocessor_check.h. */
struct pending_checks {
    struct strvec macros; /* That only one of the two steps defines, or that they define apart. */
    struct strvec roots;  /* That have moved, and need one of the `checks`. */
    unsigned checks;      /* Of enum root_flag. */
    bool has_link;        /* One of those with ROOT_CANONICAL lies behind a link. */
    struct strvec old_roots;
    struct recording stored; /* The facts, under `old_roots`. */
};

/* A constraint that a step does not meet. wrapper/why puts it into words. */
struct unmet {
    enum { UNMET_MACROS, UNMET_ROOTS, UNMET_CONTEXT, UNMET_SEARCH, UNMET_QUOTED_LINES } kind;
    enum context_part part;    /* Of UNMET_CONTEXT. */
    struct strvec before, now; /* The fields, or what a search found. Not for UNMET_ROOTS. */
    const char *text;          /* What rebase_check objects, or the name that was sought. */
    struct unmet *next;
};

/* Returns the first constraint that is not met, or NULL. Even then, any pending checks must pass.
 * `facts` are the trace's, encoded. */
const struct unmet *constraints_check(const struct step *step,
                                      const struct constraints *constraints, struct bytes facts,
                                      struct pending_checks *pending);
/* The same, but it goes on, and links all that are not met. */
const struct unmet *constraints_list_unmet(const struct step *step,
                                           const struct constraints *constraints,
                                           struct bytes facts, struct pending_checks *pending);
