/* Choosing how to observe a program, and starting again when the choice proves wrong. */
#ifndef WRAPPER_RUN_OBSERVE_H
#define WRAPPER_RUN_OBSERVE_H

#include "wrapper/run/run.h"

/* `unpredictable` says that unknown code will run. Runs with the same `habit` are expected to start
 * the same programs, and to search the same folders. */
void observe(struct arena *arena, struct launch *launch, bool unpredictable, const char *habit,
             struct report *report);

#endif
