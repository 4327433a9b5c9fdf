/* The worker's end of view.h: the client's files, at the client's paths. They become "/" in a mount
 * namespace where one is allowed, and otherwise by a detour (run/detour.h). */
#ifndef WRAPPER_REMOTE_STAGE_H
#define WRAPPER_REMOTE_STAGE_H

#include "wrapper/remote/job.h"
#include "wrapper/run/detour.h"

/* Call in the input root. Ends in the job's directory, and sets the detour's top if there is one.
 * Returns NULL, or what failed, with errno. */
const char *stage_enter(const struct job *job, struct detour *detour);

#endif
