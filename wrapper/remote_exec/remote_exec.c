#include "wrapper/remote_exec/remote_exec.h"

#include "cache/util/clock.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/remote_cache/selector.h"
#include "wrapper/remote_cache/validate.h"
#include "wrapper/remote_exec/verify_inputs.h"
#include "wrapper/result/lookup.h"
#include "wrapper/step/probe.h"

#include <fcntl.h>

enum { MOST_ROUNDS = 8, MOST_FAILURES = 5, UNFIT_SECONDS = 60 };
#define INPUTS_LIMIT (2ULL << 30)

static void stay_local(struct remote_exec *exec, const char *why) {
    exec->state = REMOTE_EXEC_LOCAL;
    exec->why_local = why;
}

/* A few failures in a row, or one that would befall every step, keep a compiler's steps local. */
static struct bytes streak_key(const struct step *step) {
    return bytes_of(arena_concat(step->arena, agent_folder_socket_name(step->arena, step->settings),
                                 step->compiler.path));
}

static unsigned recent_failures(const struct step *step) {
    return memo_recent_failures(&step->store->memo, MEMO_WORKERS_UNFIT, streak_key(step),
                                UNFIT_SECONDS);
}

static void set_failures(const struct step *step, unsigned failures) {
    memo_set_failures(&step->store->memo, MEMO_WORKERS_UNFIT, streak_key(step), failures);
}

/* `weight` counts toward MOST_FAILURES, and is 0 for an outage, which the agent's breaker handles.
 * A NULL `trouble` stands for the client's. */
static void fail(struct remote_exec *exec, unsigned weight, const char *trouble) {
    if (weight)
        set_failures(exec->step, recent_failures(exec->step) + weight);
    remote_note(exec->remote, trouble);
    stay_local(exec, "remote execution failed");
}

/* The same, where `doctor` should point at the workers. */
static void fail_by_worker(struct remote_exec *exec, unsigned weight, const char *trouble) {
    bool is_first = !exec->remote->trouble;
    fail(exec, weight, trouble);
    if (is_first)
        exec->remote->trouble_kind = TROUBLE_OF_WORKER;
}

static bool take_job_slot(struct remote_exec *exec, enum job_slot job_slot) {
    struct client *client = &exec->remote->client;
    struct message reply = {.kind = MESSAGE_HEARTBEAT};
    bool heard = client_send(client, &(struct message){MESSAGE_JOB_SLOT, .job_slot = job_slot});
    while (heard && reply.kind != MESSAGE_DONE) {
        single_flight_heartbeat(exec->flight);
        heard = client_receive(client, &reply);
    }
    return heard;
}

void remote_exec_await_core(struct remote_exec *exec) {
    if (!exec->has_job_slot && !probe_of(exec->step))
        take_job_slot(exec, JOB_SLOT_COMPILE);
}

static void send_exec_request(struct remote_exec *exec) {
    struct message request = exec_request_build(&exec->root);
    exec->rounds++;
    exec->has_job_slot = false;
    if (exec->root.size > INPUTS_LIMIT)
        stay_local(exec, "its inputs are too large to send");
    else if (!client_send(&exec->remote->client, &request))
        fail(exec, 0, NULL);
}

static bool scan_further(struct remote_exec *exec) {
    bool scanned;
    do {
        exec->scan = scan_next(&exec->root, exec->scan);
        scanned = scan_run(&exec->root, exec->scan);
    } while (!scanned && exec->scan == SCAN_SHALLOW);
    return scanned;
}

static void scan_and_send(struct remote_exec *exec) {
    if (!take_job_slot(exec, JOB_SLOT_SCAN))
        fail(exec, 0, NULL);
    else if (!scan_further(exec))
        stay_local(exec, "its inputs could not be scanned");
    else
        send_exec_request(exec);
}

static const char *obstacle_in(const struct step *step, const struct constraints *constraints,
                               const struct trace *trace) {
    return validate_outputs(step, trace) ? exec_request_obstacle_in(constraints)
                                         : "it writes files that a worker may not";
}

static bool has_same_flags(const struct step *step, const struct constraints *constraints) {
    struct reader reader = reader_of(constraints->key_fields);
    struct strvec before = get_strvec(step->arena, &reader);
    bool same = before.count == step->key_fields.count;
    for (size_t i = 0; same && i < before.count; i++)
        same = *before.items[i] == *FIELD_CONTENT ||
               !strcmp(before.items[i], step->key_fields.items[i]);
    return same;
}

static bool works_in_borrowed_folder(struct input_root *root) {
    const char *output = step_output(root->step);
    return input_root_borrows(root, ".") || input_root_borrows(root, temporary_directory()) ||
           (output && input_root_borrows(root, path_parent(root->step->arena, output)));
}

void remote_exec_begin(struct remote_exec *exec) {
    const struct step *step = exec->step;
    struct constraints constraints;
    struct recording earlier;
    const char *obstacle = exec_request_obstacle(step);
    bool has_earlier = !obstacle && lookup_precedent(step, &constraints, &earlier);
    if (has_earlier && has_same_flags(step, &constraints))
        obstacle = obstacle_in(
            step, &constraints,
            &(struct trace){.effects = earlier.effects, .effect_count = earlier.effect_count});
    if (!obstacle && recent_failures(step) >= MOST_FAILURES)
        obstacle = "the workers failed this compiler a moment ago; see ccshim doctor";
    /* There is no use in scanning for a server that has just failed the lookup. */
    enum fault fault = exec->remote->client.fault;
    if (!obstacle && fault_is_general(fault) && fault != FAULT_SLOW)
        obstacle = "the server is out of service";
    if (obstacle) {
        stay_local(exec, obstacle);
        return;
    }
    exec->root = input_root_new(step);
    if (works_in_borrowed_folder(&exec->root)) {
        stay_local(exec, "it runs in one of the system's folders");
    } else if (!input_root_send_self(&exec->root)) {
        stay_local(exec, "ccshim cannot read its own program, to send it");
    } else if (has_earlier) {
        input_root_add_facts(&exec->root, &earlier);
        send_exec_request(exec);
    } else {
        scan_and_send(exec);
    }
}

static bool spool_input(const struct input_root *root, uint64_t index, int spool) {
    struct stat status;
    struct cas_digest now;
    if (index >= root->sources.count)
        return false;
    struct cas_digest digest = root->inputs.items[index].digest;
    int fd = open_regular(AT_FDCWD, root->sources.items[index], &status);
    bool same = fd >= 0 && cas_digest_file(fd, 0, digest.size, spool, &now) &&
                cas_digest_equal(now, digest);
    close_fd(&fd);
    return same;
}

static void supply(struct remote_exec *exec, const struct message *request) {
    struct client *client = &exec->remote->client;
    struct message spool = {MESSAGE_SUPPLY, .fds = {agent_folder_scratch(&client->home)},
                            .fd_count = 1};
    bool whole = true;
    for (size_t i = 0; whole && i < request->need.count; i++)
        whole = spool_input(&exec->root, request->need.indexes[i], spool.fds[0]);
    if (!whole) {
        client_close(client);
        exec->has_job_slot = false;
        stay_local(exec, "an input changed, or could not be copied");
    } else if (!client_send(client, &spool)) {
        fail(exec, 0, NULL);
    }
    message_close_files(&spool);
}

/* Returns false if the worker had all that it looked for. */
static bool send_again(struct remote_exec *exec, const struct input_check *check) {
    struct input_root *root = &exec->root;
    size_t changes = root->changes;
    bool lacked = false;
    FOR_FACTS (fact, &check->disputed) {
        input_root_grant(root, fact->path, fact->asks);
        lacked |= (fact->asks & ASK_READ) && !input_root_borrows(root, fact->path);
    }
    if (lacked && exec->scan == SCAN_SHALLOW)
        scan_distrust_shallow(exec->step);
    if (exec->is_racing || exec->rounds == MOST_ROUNDS)
        return false;
    /* One header that is new may well include others. */
    if (lacked &&
        (exec->scan < SCAN_LISTED || (exec->scan == SCAN_LISTED && root->changes == changes)))
        scan_and_send(exec);
    else if (root->changes != changes)
        send_exec_request(exec);
    else
        return false;
    return true;
}

/* Returns false if the worker's own folders are not to blame. */
static bool blame_worker(struct remote_exec *exec, const struct input_check *check,
                         const char *objection) {
    bool is_program = false;
    const char *path = input_check_foreign_file(check, &exec->root, &is_program);
    if (objection && !is_program)
        path = input_root_borrows(&exec->root, objection) ? objection : NULL;
    if (path)
        fail_by_worker(exec, is_program ? MOST_FAILURES : 1,
                       arena_format(exec->step->arena,
                                    "the worker has another compiler or other system headers: "
                                    "its %s is not the same as this machine's",
                                    path));
    return path;
}

static struct capture capture_of(const struct step *step, const struct result *result) {
    struct capture capture = capture_new(step->arena, true);
    capture.merged = capture_would_merge();
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        capture.channels[stream].copy = result->fds[stream];
        capture.channels[stream].size = result->trace.streams[stream].size;
    }
    return capture;
}

/* Returns NULL, or why the result is of no use whatever its facts. */
static const char *infer_for_result(struct remote_exec *exec, struct worker_report *worker) {
    const struct step *step = exec->step;
    struct result *result = &exec->result;
    struct report *report = &worker->report;
    struct capture capture = capture_of(step, result);
    if (report->bypass.reason ||
        !infer_constraints(step,
                           &(struct finished_run){report, &capture, result->fds + STREAM_COUNT},
                           &result->constraints, &report->bypass))
        return report->bypass.subject
                   ? arena_format(step->arena, "%s (%.300s)", reason_text(report->bypass.reason),
                                  report->bypass.subject)
                   : reason_text(report->bypass.reason);
    result->facts = report->recording.facts;
    result->fact_count = report->recording.fact_count;
    drop_host_local_facts(step, result);
    return obstacle_in(step, &result->constraints, &result->trace);
}

static void accept_or_retry(struct remote_exec *exec, struct worker_report *worker) {
    struct input_check check = verify_inputs(exec->step, worker);
    bool failed = worker->report.wait_status;
    const char *obstacle = failed ? NULL : infer_for_result(exec, worker);
    const char *objection =
        failed || obstacle ? NULL : input_check_objection(&check, &exec->result);
    if (obstacle)
        stay_local(exec, obstacle);
    else if (!failed && !objection && check.same_aliases)
        exec->state = REMOTE_EXEC_DONE;
    else if (send_again(exec, &check) ||
             ((failed || objection) && blame_worker(exec, &check, objection)))
        return;
    else if (failed)
        stay_local(exec, "it failed on the worker, and errors are confirmed here");
    else
        stay_local(exec, objection ? arena_format(exec->step->arena,
                                                  "%s was not the same on the worker", objection)
                                   : "two of its files are one here, and were not on the worker");
}

static void conclude(struct remote_exec *exec, struct message *reply) {
    struct arena *arena = exec->step->arena;
    struct worker_report worker;
    bool sound = worker_report_decode(arena, remote_read_record(arena, reply), &worker);
    exec->result = (struct result){.trace = worker.trace, .started_ns = clock_wall_ns()};
    for (size_t i = 0; sound && i < worker.trace.effect_count; i++)
        sound = worker.trace.effects[i].role == OUTPUT_LITERAL;
    if (sound && *worker.problem)
        fail_by_worker(
            exec, MOST_FAILURES,
            arena_format(arena, "the worker could not run the compiler: %.300s", worker.problem));
    else if (!sound || !remote_take_files(exec->step, reply, &exec->result))
        fail(exec, 1, "the worker's result is malformed");
    else
        accept_or_retry(exec, &worker);
    if (exec->state != REMOTE_EXEC_DONE)
        result_close(&exec->result);
    else if (recent_failures(exec->step))
        set_failures(exec->step, 0);
}

void remote_exec_advance(struct remote_exec *exec) {
    struct client *client = &exec->remote->client;
    struct message reply;
    single_flight_heartbeat(exec->flight);
    /* While a compiler is at work, here or on a worker, the step is not waiting. */
    if (exec->is_racing)
        client->wait = wait_begin();
    if (!client_receive(client, &reply))
        fail(exec,
             client->socket < 0 || client->fault == FAULT_UNREACHABLE ? 0
             : !fault_is_general(client->fault)                       ? 1
                                                                      : MOST_FAILURES,
             NULL);
    else if (reply.kind == MESSAGE_HEARTBEAT && reply.heartbeat.is_executing)
        client->wait = wait_begin();
    else if (reply.kind == MESSAGE_JOB_SLOT_GRANTED)
        exec->has_job_slot = true;
    else if (reply.kind == MESSAGE_NEED)
        supply(exec, &reply);
    else if (reply.kind == MESSAGE_DOWNLOAD)
        conclude(exec, &reply);
    message_close_files(&reply);
}

void remote_exec_end(struct remote_exec *exec) {
    if (exec->state == REMOTE_EXEC_RUNNING) {
        client_close(&exec->remote->client);
        stay_local(exec, "a local core finished first");
    }
    result_close(&exec->result);
}
