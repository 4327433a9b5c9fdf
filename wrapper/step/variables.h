/* Decides which variables a result of a script or an unknown program depends on, and checks them.
 *
 * A variable counts if what the step ran or read mentions it (mentions.h). One that was unset when
 * the step ran must count too. So the result keeps a selection, which says of any name whether it
 * counts, followed by digests of the values that it selected. Together they are the fields of
 * CONTEXT_VARIABLES. A selection holds none of the step's names in clear and no path of the step's,
 * so it can be given to another machine, which applies it to its own variables. */
#pragma once

#include "wrapper/mentions/mentions.h"
#include "wrapper/step/step.h"

/* The files of `mentions` are found among the facts. Those that the step wrote are left out. */
struct strvec variables_select(const struct step *step, struct mentions *mentions,
                               struct recording *recording);
/* Takes some well-known variables out of a selection. `names` are patterns. */
void variables_except(struct arena *arena, struct strvec *selection, const char *names);
/* The selection in a result's fields. */
struct strvec variables_selection(struct strvec fields);

/* Sets `*fields` to a selection, which may be hostile, and what it selects now. Fails if a file
 * that it refers to is not among the facts, or has changed. */
bool variables_apply(const struct step *step, struct strvec selection, struct recording recording,
                     struct strvec *fields);
/* The same for a stored result's fields. `facts` are the trace's, encoded. */
bool variables_now(const struct step *step, struct strvec fields, struct bytes facts,
                   struct strvec *now);
