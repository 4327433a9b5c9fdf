/* Choosing how to observe a program, and starting again when the choice proves wrong.
 * Only a run that has had no effect is ever started again: see enum rerun. */
#ifndef WRAPPER_RUN_OBSERVE_H
#define WRAPPER_RUN_OBSERVE_H

#include "wrapper/command/command.h"
#include "wrapper/run/run.h"

/* `unpredictable` says that unknown code will run. Runs with the same `habit` are expected to start
 * the same programs, and to search the same folders. */
void observe(struct arena *arena, struct launch *launch, bool unpredictable, const char *habit,
             struct report *report);

/* The `habit` of a command: its mode and its system folders. */
const char *observe_habit(struct arena *arena, const struct command *command);

#endif
