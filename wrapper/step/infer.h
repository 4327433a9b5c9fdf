/* Works out the constraints of a result, after its step has run.
 *
 * The evidence is which programs ran, what they read and what they wrote. Wherever that leaves a
 * doubt, the result gets one more constraint, since that can only cost a hit. */
#pragma once

#include "wrapper/process/run.h"
#include "wrapper/step/constraints.h"

struct finished_run {
    struct report *report;
    const struct capture *capture;
    const int *effect_fds; /* Open on each file that was written; otherwise -1. */
};

/* Works out the constraints, gives effects their roles, and leaves the facts that are to be stored.
 * Fails if the result may not be stored at all. */
bool infer_constraints(const struct step *step, const struct finished_run *run,
                       struct constraints *constraints, struct bypass *bypass);

/* The part that concerns directories. With `stays`, the result may be used in no other. */
void infer_path_constraints(const struct step *step, const struct finished_run *run, bool stays,
                            struct constraints *constraints);

/* Its own part for a step that has places (places.h), which leaves only the outputs to be searched.
 */
void infer_at_places(const struct step *step, const struct finished_run *run, bool stays,
                     struct constraints *constraints);

/* The part that concerns the clock. `predictable`: only known programs ran, with only the flags
 * that ccshim saw. */
bool infer_from_clock(const struct step *step, const struct finished_run *run, bool predictable,
                      struct constraints *constraints, struct bypass *bypass);
/* Makes facts of the mtimes that reach the result. Returns whether the step read or wrote one of
 * clang's precompiled files. */
bool infer_times(const struct step *step, const struct finished_run *run);

/* The part that concerns the variables and hidden inputs of scripts, unknown programs and plugins.
 * Fails if one of them never repeats. */
bool infer_from_unknown_code(const struct step *step, const struct finished_run *run,
                             bool predictable, struct constraints *constraints,
                             struct bypass *bypass);

/* For #pragma once, gcc takes two files with the same content and mtime for one. This frees other
 * identical files from that. Only for a step that ran known programs with known flags. */
void infer_twins(const struct step *step, const struct finished_run *run);

static inline bool run_used(const struct finished_run *run, enum program_trait trait) {
    return run->report->observations.programs & (1U << trait);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name to declare. */
#define FOR_FACTS(item, recording)                                                                 \
    for (struct fact *item = (recording)->facts,                                                   \
                     *item##_end = item ? item + (recording)->fact_count : NULL;                   \
         item != item##_end; item++)

/* NOLINTEND(bugprone-macro-parentheses) */

/* Removes the facts whose `asks` have been cleared. */
void drop_unasked(struct recording *recording);
bool recording_has_mark(const struct recording *recording, enum mark mark, bool system_too);
/* `names` are patterns for a file's name. */
bool recording_reads(const struct recording *recording, const char *names);
bool recording_writes(const struct recording *recording, const char *names);
/* Whether the text is in any output, or in what the step printed. */
bool result_has_text(const struct finished_run *run, const char *text);
/* Opens a file that the step read. Gives -1 if it has changed since. */
int open_as_read(const struct fact *fact);
