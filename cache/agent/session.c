#include "cache/agent/session.h"

#include "cache/agent/breaker.h"
#include "cache/agent/entries.h"
#include "cache/agent/execute.h"
#include "cache/agent/job_slots.h"
#include "cache/agent/queue.h"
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
    task->expects_load =
        (request->lookup.would_execute && task->backend->execute) || breaker_operations();
    task->patience_ms *= task->expects_load ? BUSY_PATIENCE : 1;
    bool done = task->backend->connect(task, false, &(struct server_status){0});
    task->started_ms = done ? clock_steady_ms() : task->started_ms;
    done = done && (request->kind == MESSAGE_FIND ? entries_find
                                                  : entries_fetch)(task, &request->lookup, reply);
    if (reply->download.flaw)
        breaker_record_flaw(task);
    /* Files may be large, and take their time. */
    if (request->kind == MESSAGE_FIND || !done)
        breaker_record(task, true);
    return done;
}

static struct agent_status describe_agent(struct task *task) {
    return (struct agent_status){.version = CCSHIM_VERSION,
                                 .remote = task->settings->of[SETTING_REMOTE].text,
                                 .outage = breaker_is_closed(task) ? "" : task->trouble,
                                 .pid = (uint64_t)getpid(),
                                 .queued_uploads = queue_length(),
                                 .executing = breaker_operations(),
                                 .local_cores = job_slot_cores(),
                                 .calls = traffic.calls,
                                 .bytes_uploaded = traffic.bytes_sent,
                                 .bytes_downloaded = traffic.bytes_received};
}

/* What a server advertises is not always what it allows. */
static bool check_server(struct task *task, const struct message *request,
                         struct server_status *server) {
    if (!breaker_probe(task, server))
        return false;
    server->cannot_cancel =
        server->executes && request->check.tries_cancelling && !task->backend->can_cancel(task);
    task->patience_ms *= BUSY_PATIENCE;
    if (request->check.tries_writing && server->accepts_results && !entries_try_writing(task))
        server->write_failure = task->trouble;
    task_clear_failure(task);
    return true;
}

static bool serve(struct agent *agent, struct task *task, struct message *request,
                  struct message *reply) {
    switch (request->kind) {
    case MESSAGE_FIND:
    case MESSAGE_FETCH:
        /* Some build is still using these settings. */
        agent->retiring = false;
        reply->kind = MESSAGE_DOWNLOAD;
        return look_up(task, request, reply);
    case MESSAGE_PUBLISH:
        return queue_add(task, request);
    case MESSAGE_EXECUTE:
        reply->kind = MESSAGE_DOWNLOAD;
        return execute(task, &request->execution, reply);
    case MESSAGE_JOB_SLOT:
        return job_slot_take(task, request->job_slot);
    case MESSAGE_STATUS:
        *reply = (struct message){MESSAGE_AGENT_STATUS, .agent = describe_agent(task)};
        return true;
    case MESSAGE_CHECK:
        reply->kind = MESSAGE_SERVER_STATUS;
        return check_server(task, request, &reply->server);
    case MESSAGE_FLUSH:
        return queue_flush(task, UINT64_MAX);
    case MESSAGE_STOP:
        if (breaker_is_closed(task))
            queue_flush(task, clock_steady_ms() + STOP_WAIT_MS);
        agent->stopping = true;
        return true;
    case MESSAGE_RETIRE:
        agent->retiring = true;
        return true;
    default:
        return false;
    }
}

/* Returns false once the wrapper has gone. `*job_slot` is the one that the connection holds. */
static bool serve_next(const struct session *session, enum job_slot *job_slot) {
    struct arena arena = {0};
    struct message request, reply = {.kind = MESSAGE_DONE};
    bool open = message_receive(&arena, session->socket, &request, -1);
    struct task task = task_new(&session->agent->endpoint, session->socket);
    task.job_slot = *job_slot;
    if (open && !serve(session->agent, &task, &request, &reply)) {
        message_close_files(&reply);
        task_fail(&task, FAULT_OTHER, "the agent did not understand the request");
        reply = (struct message){MESSAGE_FAILED, .failure = {task.fault, task.trouble}};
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
