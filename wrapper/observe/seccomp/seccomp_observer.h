/* Choosing how to observe a program, and starting again when the choice proves wrong.
 * Only a run that has had no effect is ever started again: see enum rerun. */
#ifndef WRAPPER_OBSERVE_SECCOMP_SECCOMP_OBSERVER_H
#define WRAPPER_OBSERVE_SECCOMP_SECCOMP_OBSERVER_H

#include "wrapper/args/command.h"
#include "wrapper/process/run.h"

/* `unpredictable` says that unknown code will run. Runs with the same `hint` are expected to start
 * the same programs, and to search the same folders. */
void observe(struct arena *arena, struct launch *launch, bool unpredictable, const char *hint,
             struct report *report);

/* The `hint` of a command: its mode and its system folders. */
const char *observe_hint_key(struct arena *arena, const struct command *command);

#endif
