/* The worker's end of input_root.h: the client's files, at the client's paths. They become "/" in a
 * mount namespace where one is allowed, and otherwise by a detour (run/detour.h). */
#ifndef WRAPPER_REMOTE_EXEC_STAGE_H
#define WRAPPER_REMOTE_EXEC_STAGE_H

#include "wrapper/observe/interface/redirect.h"
#include "wrapper/remote_exec/job.h"

/* Call in the input root. Ends in the job's directory, and sets the detour's top if there is one.
 * Returns NULL, or what failed, with errno. */
const char *stage_enter(const struct job *job, struct redirect *redirect);

#endif
