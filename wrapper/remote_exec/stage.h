/* On the worker: lays out the client's files at the client's paths. Where a mount namespace is
 * allowed, they become "/". Otherwise the observer redirects the compiler's paths (redirect.h). */
#pragma once

#include "wrapper/observe/interface/redirect.h"
#include "wrapper/remote_exec/job.h"

/* Call in the input root. Ends in the job's directory, and sets the redirect's top if it needs one.
 * Returns NULL, or what failed, with errno. */
const char *stage_enter(const struct job *job, struct redirect *redirect);
