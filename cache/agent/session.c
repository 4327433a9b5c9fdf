#include "cache/agent/session.h"

#include "cache/agent/breaker.h"
#include "cache/agent/capabilities.h"
#include "cache/agent/entries.h"
#include "cache/agent/execute.h"
#include "cache/agent/job_slots.h"
#include "cache/agent/queue.h"
#include "cache/agent/rpc.h"
#include "cache/util/clock.h"
#include "cache/util/files.h"
#include "cache/util/version.h"

#include <stdlib.h>
#include <unistd.h>

enum { STOP_WAIT_MS = 5000 };

struct session {
    struct agent *agent;
    int socket;
};

static bool look_up(struct task *task, const struct message *request, struct message *reply) {
    if (!breaker_is_closed(task))
        return false;
    task->expects_load = request->number || breaker_operations();
    task->patience_ms *= task->expects_load ? BUSY_PATIENCE : 1;
    bool done = capabilities_learn(task, false);
    task->started_ms = done ? clock_steady_ms() : task->started_ms;
    done = done &&
           (request->kind == MESSAGE_FIND ? entries_find : entries_fetch)(task, request, reply);
    /* Files may be large, and take their time. */
    if (request->kind == MESSAGE_FIND || !done)
        breaker_hear(task, true);
    return done;
}

static void add_number(struct task *task, struct message *reply, const char *name,
                       uint64_t number) {
    message_add(&task->arena, reply, name)->number = number;
}

static bool describe_agent(struct task *task, struct message *reply) {
    struct traffic traffic = rpc_traffic();
    add_number(task, reply, "pid", (uint64_t)getpid());
    message_add(&task->arena, reply, "version")->data = bytes_of(CCSHIM_VERSION);
    message_add(&task->arena, reply, "remote")->data =
        bytes_of(task->settings->of[SETTING_REMOTE].text);
    add_number(task, reply, "queued_uploads", queue_length());
    add_number(task, reply, "executing", breaker_operations());
    add_number(task, reply, "local_cores", job_slot_cores());
    add_number(task, reply, "calls", traffic.calls);
    add_number(task, reply, "bytes_uploaded", traffic.bytes_sent);
    add_number(task, reply, "bytes_downloaded", traffic.bytes_received);
    if (!breaker_is_closed(task))
        message_add(&task->arena, reply, "outage")->data = bytes_of(task->trouble);
    return true;
}

static bool describe_server(struct task *task, struct message *reply) {
    if (!breaker_probe(task))
        return false;
    struct capabilities can = capabilities_known();
    add_number(task, reply, "round_trip_ms", clock_steady_ms() - task->started_ms);
    add_number(task, reply, "accepts_results", can.accepts_results);
    add_number(task, reply, "executes", can.executes);
    add_number(task, reply, "zstd", can.zstd_in_streams);
    return true;
}

static bool stop(struct agent *agent, struct task *task) {
    if (breaker_is_closed(task))
        queue_flush(task, clock_steady_ms() + STOP_WAIT_MS);
    agent->stopping = true;
    return true;
}

static bool serve(struct agent *agent, struct task *task, struct message *request,
                  struct message *reply) {
    switch (request->kind) {
    case MESSAGE_FIND:
    case MESSAGE_FETCH:
        /* Some build is still using these settings. */
        agent->retiring = false;
        return look_up(task, request, reply);
    case MESSAGE_PUBLISH:
        return queue_add(task, request);
    case MESSAGE_EXECUTE:
        return execute(task, request, reply);
    case MESSAGE_JOB_SLOT:
        return request->number < JOB_SLOT_KIND_COUNT &&
               job_slot_take(task, (enum job_slot)request->number);
    case MESSAGE_STATUS:
        return describe_agent(task, reply);
    case MESSAGE_CHECK:
        return describe_server(task, reply);
    case MESSAGE_FLUSH:
        return queue_flush(task, UINT64_MAX);
    case MESSAGE_STOP:
        return stop(agent, task);
    case MESSAGE_RETIRE:
        agent->retiring = true;
        return true;
    default:
        return false;
    }
}

/* Returns false once the wrapper has gone. `*seat` is the one that the connection holds. */
static bool serve_next(const struct session *session, enum job_slot *job_slot) {
    struct arena arena = {0};
    struct message request, reply = {.kind = MESSAGE_DONE};
    bool open = message_receive(&arena, session->socket, &request, -1);
    struct task task = task_new(&session->agent->settings, session->socket);
    task.job_slot = *job_slot;
    if (open && !serve(session->agent, &task, &request, &reply)) {
        message_close_files(&reply);
        reply = (struct message){MESSAGE_FAILED, fault_of(task.code),
                                 .text = task.trouble ? task.trouble
                                                      : "the agent did not understand the request"};
    }
    open = open && task_tell(&task, &reply);
    if (!open)
        job_slot_take(&task, JOB_SLOT_NONE);
    *job_slot = task.job_slot;
    message_close_files(&request);
    message_close_files(&reply);
    task_release(&task);
    arena_release(&arena);
    return open;
}

static void end_session(struct agent *agent, int socket) {
    close_fd(&socket);
    agent->sessions--;
    write_all(agent->wake, "", 1);
}

static void *run_session(void *argument) {
    struct session session = *(struct session *)argument;
    free(argument);
    for (enum job_slot job_slot = JOB_SLOT_NONE; serve_next(&session, &job_slot);)
        if (session.agent->stopping)
            write_all(session.agent->wake, "", 1);
    end_session(session.agent, session.socket);
    return NULL;
}

void session_start(struct agent *agent, int socket) {
    struct session *session = malloc(sizeof *session);
    agent->sessions++;
    if (session) {
        *session = (struct session){agent, socket};
        if (start_thread(run_session, session))
            return;
    }
    free(session);
    end_session(agent, socket);
}
