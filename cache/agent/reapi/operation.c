/* Follows one execution to its end. A broken stream is resumed with WaitExecution, and an operation
 * that the server has forgotten is started again. */
#include "cache/agent/reapi/methods.h"

#include "cache/agent/reapi/channel.h"
#include "cache/agent/reapi/rpc.h"
#include "cache/util/clock.h"

/* Servers commonly allow 100 calls on a connection. */
enum { OPERATIONS_PER_LANE = 64 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned lane_loads[LANE_COUNT];

struct following {
    struct rpc rpc;
    struct operation *operation;
    const char *name; /* Once the server has given one. */
    bool is_queued, is_done;
    uint64_t started_ms, running_since_ms;
};

static unsigned enter_lane(void) {
    unsigned lane = FIRST_LANE_OF_OPERATIONS;
    pthread_mutex_lock(&lock);
    for (unsigned other = lane + 1; other < LANE_COUNT && lane_loads[lane] >= OPERATIONS_PER_LANE;
         other++)
        lane = lane_loads[other] < lane_loads[lane] ? other : lane;
    lane_loads[lane]++;
    pthread_mutex_unlock(&lock);
    return lane;
}

static void leave_lane(unsigned lane) {
    pthread_mutex_lock(&lock);
    lane_loads[lane]--;
    pthread_mutex_unlock(&lock);
}

static void note_stage(struct following *following, const Google__Longrunning__Any *any) {
    V2(ExecuteOperationMetadata) *metadata =
        any ? proto_unpack(V2_TYPE(execute_operation_metadata), proto_bytes(any->value)) : NULL;
    bool was_queued = following->is_queued;
    following->is_queued =
        metadata && (metadata->stage == V2_VALUE(EXECUTION_STAGE__VALUE__QUEUED) ||
                     metadata->stage == V2_VALUE(EXECUTION_STAGE__VALUE__CACHE_CHECK));
    if (was_queued && !following->is_queued)
        following->running_since_ms = clock_steady_ms();
    proto_free(metadata);
}

/* The status comes first: beside a failure, a server may report an exit code of 0. */
static bool take_response(struct following *following, const Google__Longrunning__Any *any) {
    struct rpc *rpc = &following->rpc;
    V2(ExecuteResponse) *response =
        any ? proto_unpack(V2_TYPE(execute_response), proto_bytes(any->value)) : NULL;
    if (response && response->status && response->status->code) {
        rpc_adopt_status(rpc, response->status);
    } else if (response && response->result) {
        following->operation->outputs = action_result_read(&rpc->task->arena, response->result);
        following->operation->exit_code = response->result->exit_code;
    } else {
        rpc_reject(rpc, GRPC_STATUS_DATA_LOSS, "the operation ended with no result");
    }
    proto_free(response);
    return false;
}

static bool take_operation(struct rpc *rpc, const void *message) {
    enum { NAME_LIMIT = 4096 };
    struct following *following = (struct following *)rpc;
    const Google__Longrunning__Operation *operation = message;
    if (!following->name && *operation->name && strlen(operation->name) < NAME_LIMIT)
        following->name = arena_string(&rpc->task->arena, operation->name);
    note_stage(following, operation->metadata);
    if (!(following->is_done = operation->done))
        return true;
    return operation->error && operation->error->code
               ? rpc_adopt_status(rpc, operation->error)
               : take_response(following, operation->response);
}

static bool is_still_wanted(struct rpc *rpc) {
    struct following *following = (struct following *)rpc;
    struct task *task = rpc->task;
    const struct setting *of = task->settings->of;
    uint64_t now = clock_steady_ms();
    task->heartbeat.is_executing = !following->is_queued;
    if (!following->operation->is_wanted(task, following->operation))
        return rpc_abort(rpc);
    if (following->is_queued &&
        now - following->started_ms > of[SETTING_REMOTE_QUEUE_TIMEOUT].number)
        return rpc_reject(rpc, GRPC_STATUS_DEADLINE_EXCEEDED,
                          "no worker took it within remote_queue_timeout");
    return following->is_queued ||
           now - following->running_since_ms <= of[SETTING_REMOTE_EXEC_TIMEOUT].number ||
           rpc_reject(rpc, GRPC_STATUS_DEADLINE_EXCEEDED,
                      "it did not finish within remote_exec_timeout");
}

static void call(struct task *task, struct following *following) {
    struct rpc *rpc = &following->rpc;
    if (following->name) {
        V2(WaitExecutionRequest) *request =
            proto_new(&task->arena, V2_TYPE(wait_execution_request));
        request->name = (char *)following->name;
        rpc->method = V2_METHOD("Execution/WaitExecution");
        rpc->request = request;
    } else {
        V2(ExecuteRequest) *request = proto_new(&task->arena, V2_TYPE(execute_request));
        ADDRESS_REQUEST(task, request);
        request->action_digest = proto_digest_of(&task->arena, following->operation->action);
        request->skip_cache_lookup = true;
        rpc->method = V2_METHOD("Execution/Execute");
        rpc->request = request;
    }
    rpc_run(task, &rpc, 1);
}

static void follow(struct task *task, struct following *following) {
    struct rpc *rpc = &following->rpc;
    for (unsigned failures = 0;; task_back_off(task, failures)) {
        bool resumes = following->name;
        uint64_t called_ms = clock_steady_ms();
        call(task, following);
        /* A proxy may cut every stream that has been quiet for a while. */
        if (following->name && clock_steady_ms() - called_ms > task->patience_ms)
            failures = 0;
        if (following->is_done || rpc->rejected || task->abandoned)
            return;
        bool is_lost = resumes && (rpc->code == GRPC_STATUS_NOT_FOUND ||
                                   rpc->code == GRPC_STATUS_UNIMPLEMENTED);
        following->name = is_lost ? NULL : following->name;
        if (!rpc->code && !following->name)
            rpc_reject(rpc, GRPC_STATUS_DATA_LOSS, "the server named no operation");
        /* A server may end a stream that is in order, to be asked again. */
        if (rpc->code ? !(is_lost || is_transient(rpc->code)) ||
                            failures++ >= task->settings->of[SETTING_REMOTE_RETRIES].number
                      : !is_still_wanted(rpc))
            return;
    }
}

static grpc_status_code ask_to_cancel(struct task *task, const char *name) {
    Google__Longrunning__CancelOperationRequest *request =
        proto_new(&task->arena, &google__longrunning__cancel_operation_request__descriptor);
    request->name = (char *)name;
    struct rpc rpc = {.method = "/google.longrunning.Operations/CancelOperation",
                      .request = request};
    rpc_run(task, &(struct rpc *){&rpc}, 1);
    return rpc.code;
}

/* Closing the stream is all that can be done on a server that lacks the call. */
void reapi_cancel(struct task *task, const char *name) {
    static atomic_bool is_lacking;
    if (!is_lacking && ask_to_cancel(task, name) == GRPC_STATUS_UNIMPLEMENTED)
        is_lacking = true;
}

bool reapi_can_cancel(struct task *task) {
    return ask_to_cancel(task, random_uuid(&task->arena)) != GRPC_STATUS_UNIMPLEMENTED;
}

/* No capability gives the longest timeout. Buildbarn and NativeLink refuse a longer one with the
 * first code, and Buildfarm with the second. */
static bool refuses_timeout(const struct rpc *rpc) {
    return (rpc->code == GRPC_STATUS_INVALID_ARGUMENT ||
            rpc->code == GRPC_STATUS_FAILED_PRECONDITION) &&
           strcasestr(rpc->detail, "timeout");
}

/* An input may have been evicted, which servers have no one way to say; or a worker lost. And one
 * that starts an action while it copies another's program can leave that open for writing. */
static bool may_work_next_time(const struct rpc *rpc) {
    return refuses_timeout(rpc) || rpc->code == GRPC_STATUS_FAILED_PRECONDITION ||
           rpc->code == GRPC_STATUS_NOT_FOUND || rpc->code == GRPC_STATUS_INTERNAL ||
           rpc->code == GRPC_STATUS_ABORTED || (rpc->code && strstr(rpc->detail, "Text file busy"));
}

bool reapi_execute(struct task *task, struct operation *operation) {
    const struct setting *of = task->settings->of;
    uint64_t now = clock_steady_ms();
    struct following following = {{.response_type = &google__longrunning__operation__descriptor,
                                   .take = take_operation,
                                   .tick = is_still_wanted,
                                   .extra_ms = of[SETTING_REMOTE_QUEUE_TIMEOUT].number +
                                               of[SETTING_REMOTE_EXEC_TIMEOUT].number,
                                   .shape = RPC_OPERATION,
                                   .lane = enter_lane()},
                                  operation,
                                  .is_queued = true,
                                  .started_ms = now,
                                  .running_since_ms = now};
    follow(task, &following);
    task->heartbeat.is_executing = false;
    leave_lane(following.rpc.lane);
    operation->name = following.is_done ? NULL : following.name;
    /* A worker was lost, and the server is well. */
    if (following.is_done && following.rpc.code == GRPC_STATUS_UNAVAILABLE)
        following.rpc.code = GRPC_STATUS_ABORTED;
    if (refuses_timeout(&following.rpc))
        timeout_is_refused = true;
    operation->may_work_next_time = !task->abandoned && may_work_next_time(&following.rpc);
    return operation->outputs.found ||
           (rpc_check(&following.rpc) && task_fail(task, FAULT_OTHER, "the operation did not end"));
}
