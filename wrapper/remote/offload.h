/* Running one step by remote execution. Whatever goes wrong, it is left to be run here.
 *
 * Its inputs are those of its last result, or else of a scan. If the worker turns out to have
 * looked for more that is here, it is sent again with that. */
#ifndef WRAPPER_REMOTE_OFFLOAD_H
#define WRAPPER_REMOTE_OFFLOAD_H

#include "wrapper/remote/errand.h"
#include "wrapper/remote/remote.h"
#include "wrapper/remote/scan.h"

struct offload {
    struct remote *remote;
    const struct step *step;
    struct flight *flight; /* To beat for while it waits. */
    enum { OFFLOAD_RUNNING, OFFLOAD_DONE, OFFLOAD_LOCAL } state;
    bool is_seated;         /* A local core is ours, to race on. */
    bool is_racing;         /* Set by the caller: it is not worth sending again. */
    struct product product; /* When done. Its facts hold here. */
    const char *why_local;  /* As a clause. */

    struct view view;
    enum scan scan; /* The latest. */
    int rounds;
};

/* Call with the first three fields set and the rest zero. */
void offload_begin(struct offload *offload);
/* Takes one message from the agent, which sends several a second. */
void offload_advance(struct offload *offload);
/* Cancels it if it is running, and closes its product. */
void offload_end(struct offload *offload);

/* Waits until a local core is free, so that a build with a hundred jobs does not run them all here.
 */
void offload_await_core(struct offload *offload);

#endif
