/* A task is one piece of the agent's work, on one thread: a wrapper's request, an upload or a
 * probe. It holds the memory for that work, and its first failure. Functions that take a task
 * return false once they have recorded a failure in it. */
#pragma once

#include "cache/ipc/agent_folder.h"
#include "cache/ipc/protocol.h"

#include <pthread.h>

/* The remote that this agent serves. */
struct endpoint {
    const struct settings *settings;
    const struct backend *backend;
};

struct task {
    struct arena arena;
    const struct settings *settings;
    const struct backend *backend;
    int wrapper;            /* Its socket, or -1 if no one is waiting. */
    enum job_slot job_slot; /* That it holds. */
    uint64_t started_ms, heartbeat_ms;
    struct heartbeat heartbeat; /* What the next one will say. */
    bool abandoned;             /* The wrapper has gone. */

    uint64_t patience_ms;              /* How long to wait for a server that says nothing. */
    bool is_patient;                   /* A call that timed out is worth making again. */
    bool expects_load;                 /* On the server, so that its slowness is no outage. */
    const char *action_id, *target_id; /* Name the work in the server's logs. May be NULL. */

    const char *trouble; /* The first failure, or NULL. */
    enum fault fault;    /* Its kind. FAULT_OTHER if there is none. */
};

struct task task_new(const struct endpoint *endpoint, int wrapper);
/* Frees its memory, but leaves the socket open. */
void task_release(struct task *task);

/* Both always return false. */
bool task_fail(struct task *task, enum fault fault, const char *trouble);
bool task_fail_with_errno(struct task *task, const char *doing);
void task_clear_failure(struct task *task);

/* Whether a request that has been repeated this often since `started_ms` may be once more. */
bool task_may_retry(const struct task *task, unsigned tries, uint64_t started_ms);

/* Whatever waits must call one of these every HEARTBEAT_MS. They fail once the wrapper has gone. */
bool task_tick(struct task *task);
bool task_sleep(struct task *task, uint64_t milliseconds);
/* Sleeps for longer after each failed try. */
bool task_back_off(struct task *task, unsigned tries);
/* Waits for the condition or for a tick, whichever comes first. */
bool task_wait(struct task *task, pthread_cond_t *condition, pthread_mutex_t *held);
bool task_tell(struct task *task, const struct message *message);

/* The agent's folder, which is its working directory. */
struct folder task_home(struct task *task);

/* Starts a detached thread with a small stack. */
bool start_thread(void *(*run)(void *), void *argument);
const char *random_uuid(struct arena *arena);
