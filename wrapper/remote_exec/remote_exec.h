/* Runs one step on a remote worker. Call `begin`, then `advance` while the state is RUNNING, then
 * `end`. If anything goes wrong the state becomes LOCAL, and the caller runs the step itself.
 *
 * The inputs sent are those of the step's last result, or else those that a scan finds. If the
 * worker looked for a file that exists here but was not sent, the step is sent again with it. */
#pragma once

#include "wrapper/remote_cache/remote.h"
#include "wrapper/remote_exec/exec_request.h"
#include "wrapper/remote_exec/scan.h"

struct remote_exec {
    struct remote *remote;
    const struct step *step;
    struct single_flight *flight; /* Gets heartbeats while the step waits. */
    enum { REMOTE_EXEC_RUNNING, REMOTE_EXEC_DONE, REMOTE_EXEC_LOCAL } state;
    bool has_job_slot;     /* A local core is ours, to race on. */
    bool is_racing;        /* Set by the caller: it is not worth sending again. */
    struct result result;  /* When done. Its facts hold here. */
    const char *why_local; /* As a clause. */

    struct input_root root;
    enum scan scan; /* The latest. */
    int rounds;
};

/* Call with the first three fields set and the rest zero. */
void remote_exec_begin(struct remote_exec *exec);
/* Takes one message from the agent, which sends several a second. */
void remote_exec_advance(struct remote_exec *exec);
/* Cancels it if it is running, and closes its result. */
void remote_exec_end(struct remote_exec *exec);

/* Waits for a free local core, so that a build with a hundred jobs does not run them all here. */
void remote_exec_await_core(struct remote_exec *exec);
