/* After a step has run: deciding how widely its result may be shared. When in doubt, narrowly. */
#ifndef WRAPPER_DRIVER_BIND_H
#define WRAPPER_DRIVER_BIND_H

#include "wrapper/driver/terms.h"
#include "wrapper/run/run.h"

struct result {
    struct report *report;
    const struct capture *capture;
    const int *effect_fds; /* Open on each file that was written; otherwise -1. */
};

/* Works out the terms, gives effects their roles, and leaves the facts that are to be stored.
 * Fails if the result may not be stored at all. */
bool bind_result(const struct step *step, const struct result *result, struct terms *terms,
                 struct refusal *refusal);

/* The part of that which concerns directories: places.c. `rigid` rules out any other. */
void bind_places(const struct step *step, const struct result *result, bool rigid,
                 struct terms *terms);

static inline bool result_ran(const struct result *result, enum program_kind kind) {
    return result->report->sightings.programs & (1U << kind);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name to declare. */
#define FOR_FACTS(item, findings)                                                                  \
    for (struct fact *item = (findings)->facts,                                                    \
                     *item##_end = item ? item + (findings)->fact_count : NULL;                    \
         item != item##_end; item++)

/* NOLINTEND(bugprone-macro-parentheses) */

/* Removes the facts whose `asks` have been cleared. */
void drop_unasked(struct findings *findings);
bool findings_have_mark(const struct findings *findings, enum mark mark, bool system_too);

#endif
