/* The exec calls that are held while ccshim runs their programs as stages: see
 * wrapper/process/handover.h. This works the same under the listener and under the tracer. */
#pragma once

#ifdef __linux__

#include "wrapper/observe/seccomp/policy.h"
#include "wrapper/process/handover.h"

#include <linux/seccomp.h>

enum { MOST_HELD_CALLS = 64 };

struct held_call {
    struct seccomp_notif request; /* Its pid is 0 in a free slot. The tracer has no id. */
    uint64_t words_hash;
    pid_t runner; /* The process that runs the stage, or 0 once that has ended. */
    int report;
    int64_t started_ns;
};

/* Nothing here is in the monitor's arena, so the calls can be let go even if that runs out. */
struct held_calls {
    const struct handover *handover; /* NULL if no call is to be held. */
    struct policy *policy;
    const char *folder_prefix;
    struct held_call calls[MOST_HELD_CALLS];
};

/* Returns whether the call is held now. If so, it must be neither reported nor answered. */
bool held_calls_take(struct held_calls *held, const struct seccomp_notif *request);
/* For any child that has ended. If it ran a stage, gives the call that is to be dealt with again,
 * which will not be held a second time. */
bool held_calls_settle(struct held_calls *held, pid_t child, struct seccomp_notif *request);

#endif
