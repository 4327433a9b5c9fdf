/* Mending: changes a step's command so that its compiler accepts it, by applying rules (rule.h).
 * The user's rules come first, then the built-in ones. The caller fills in the first half of a
 * `struct mending`, and reads what happened from the second. */
#pragma once

#include "wrapper/mend/conditions.h"

/* A flag that a rule took out. */
struct drop {
    const struct rule *rule;
    const char *pattern, *spelling;
};

struct mending {
    struct rules of_user;
    const char *self;                   /* For compiler_find. */
    const struct rule *fallback_choice; /* A rule with a failure, to apply as well; or NULL. */
    bool as_fallback;
    bool pretend; /* Leave no file, and take no notice of who is calling. */

    struct rules fired;
    bool fallback_fired;
    struct drop *drops; /* The first for each pattern, rule by rule. None on a probe. */
    size_t drop_count;
    const char *warning; /* For the user: a rule lost something that they would miss. */
    const char *problem; /* A compiler that a rule names could not be found. */
};

/* Changes the step's command, and perhaps its compiler. */
void mend(struct step *step, struct mending *mending);

/* What a rule has to say of the failure, or NULL. `typed` is the command before it was mended. */
const char *mend_explain_failure(const struct step *step, const struct command *typed,
                                 struct rules of_user, enum failure failure,
                                 struct bytes diagnostics);
