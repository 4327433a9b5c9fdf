#include "cache/agent/reapi/rpc.h"

#include "cache/agent/backend/backend.h"
#include "cache/agent/backend/credentials.h"
#include "cache/agent/reapi/channel.h"
#include "cache/config/address.h"
#include "cache/util/clock.h"
#include "cache/util/paths.h"
#include "cache/util/version.h"

#include <grpc/byte_buffer_reader.h>

enum event { EVENT_SENT, EVENT_RECEIVED, EVENT_ENDED, EVENT_COUNT };

/* One try at a call. */
struct exchange {
    struct rpc *rpc;
    grpc_call *call;
    struct tag {
        struct exchange *exchange;
        enum event event;
    } tags[EVENT_COUNT];
    unsigned pending;
    grpc_byte_buffer *outgoing, *incoming;
    grpc_metadata_array opening, closing;
    grpc_status_code code;
    grpc_slice detail;
    bool sent_last, heard;
    uint64_t opened_ms, moved_ms, bytes_received;
};

/* What is sent with each try. */
struct headers {
    struct credentials credentials;
    grpc_metadata *items;
    size_t count;
};

static const char *invocation;

static void name_invocation(void) {
    static struct arena lasting;
    invocation = random_uuid(&lasting);
}

static void add_header(struct arena *arena, struct headers *headers, const char *name,
                       struct bytes value) {
    grpc_metadata *header = ARENA_PUSH(arena, headers->items, headers->count);
    header->key = grpc_slice_from_static_string(name);
    header->value = grpc_slice_from_static_buffer(value.data, value.size);
}

static void add_request_metadata(struct task *task, struct headers *headers) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct arena *arena = &task->arena;
    V2(RequestMetadata) *metadata = proto_new(arena, V2_TYPE(request_metadata));
    pthread_once(&once, name_invocation);
    metadata->tool_details = proto_new(arena, V2_TYPE(tool_details));
    metadata->tool_details->tool_name = "ccshim";
    metadata->tool_details->tool_version = CCSHIM_VERSION;
    metadata->tool_invocation_id = (char *)invocation;
    metadata->action_id = (char *)task->action_id;
    metadata->target_id = (char *)task->target_id;
    metadata->action_mnemonic = "CppCompile";
    add_header(arena, headers, "build.bazel.remote.execution.v2.requestmetadata-bin",
               proto_pack(arena, metadata));
}

/* What Bazel gives a credential helper for a call: https://HOST/SERVICE, even without TLS. */
static const char *service_uri(struct task *task, const char *method) {
    struct arena *arena = &task->arena;
    const char *address = address_canonical(arena, task->settings->of[SETTING_REMOTE].text);
    const char *host = after_prefix(address, "unix:") ? "://localhost" : strstr(address, "://");
    return arena_format(arena, "https%s%s", host, path_parent(arena, method));
}

static bool headers_make(struct task *task, const char *method, uint64_t refused,
                         struct headers *headers) {
    struct credentials *credentials = &headers->credentials;
    *headers = (struct headers){0};
    add_request_metadata(task, headers);
    if (!credentials_get(task, service_uri(task, method), refused, credentials))
        return false;
    for (size_t i = 0; i < credentials->names.count; i++) {
        const char *name = credentials->names.items[i];
        add_header(&task->arena, headers, name, bytes_of(credentials->values.items[i]));
        const grpc_metadata *added = &headers->items[headers->count - 1];
        if (!grpc_header_key_is_legal(added->key) || *name == ':' ||
            !grpc_header_nonbin_value_is_legal(added->value))
            return task_fail(task, FAULT_CREDENTIALS,
                             "a header has a character that gRPC does not allow");
    }
    return true;
}

bool rpc_reject(struct rpc *rpc, grpc_status_code code, const char *detail) {
    rpc->code = code;
    rpc->detail = detail;
    rpc->rejected = true;
    return false;
}

bool rpc_abort(struct rpc *rpc) {
    return rpc_reject(rpc, GRPC_STATUS_CANCELLED, rpc->task->trouble);
}

bool rpc_adopt_status(struct rpc *rpc, const Google__Rpc__Status *status) {
    bool is_known = status->code > GRPC_STATUS_OK && status->code <= GRPC_STATUS_UNAUTHENTICATED;
    rpc->code = is_known ? (grpc_status_code)status->code : GRPC_STATUS_UNKNOWN;
    rpc->detail =
        credentials_scrub(&rpc->task->arena, &rpc->headers->credentials, bytes_of(status->message));
    return false;
}

static void start_batch(struct exchange *exchange, enum event event, const grpc_op *ops,
                        size_t count) {
    if (grpc_call_start_batch(exchange->call, ops, count, &exchange->tags[event], NULL) ==
        GRPC_CALL_OK) {
        exchange->pending++;
        return;
    }
    rpc_reject(exchange->rpc, GRPC_STATUS_INTERNAL, "gRPC would not make the call");
    grpc_call_cancel(exchange->call, NULL);
}

static void send_next(struct exchange *exchange, bool first) {
    struct rpc *rpc = exchange->rpc;
    exchange->sent_last = true;
    const void *message = rpc->request ? rpc->request : rpc->produce(rpc, &exchange->sent_last);
    if (!message) {
        grpc_call_cancel(exchange->call, NULL);
        return;
    }
    grpc_slice slice = grpc_slice_malloc(protobuf_c_message_get_packed_size(message));
    traffic.bytes_sent += protobuf_c_message_pack(message, GRPC_SLICE_START_PTR(slice));
    exchange->outgoing = grpc_raw_byte_buffer_create(&slice, 1);
    grpc_slice_unref(slice);
    grpc_op ops[] = {{.op = GRPC_OP_SEND_INITIAL_METADATA,
                      .data.send_initial_metadata = {.count = rpc->headers->count,
                                                     .metadata = rpc->headers->items}},
                     {.op = GRPC_OP_SEND_MESSAGE, .data.send_message = {exchange->outgoing}},
                     {.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT}};
    start_batch(exchange, EVENT_SENT, ops + !first, 1U + first + exchange->sent_last);
}

static void receive_next(struct exchange *exchange, bool first) {
    grpc_op ops[] = {
        {.op = GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = {&exchange->opening}},
        {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&exchange->incoming}}};
    start_batch(exchange, EVENT_RECEIVED, ops + !first, 1U + first);
}

static gpr_timespec after_ms(uint64_t milliseconds) {
    return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                        gpr_time_from_millis((int64_t)milliseconds, GPR_TIMESPAN));
}

static void open_exchange(struct exchange *exchange, struct rpc *rpc,
                          grpc_completion_queue *queue) {
    struct task *task = rpc->task;
    unsigned lane = rpc->lane ? rpc->lane : task->is_patient ? LANE_OF_UPLOADS : LANE_OF_LOOKUPS;
    *exchange = (struct exchange){rpc, .detail = grpc_empty_slice(), .moved_ms = clock_steady_ms()};
    rpc->code = GRPC_STATUS_OK;
    exchange->opened_ms = exchange->moved_ms;
    exchange->call =
        channel_call(task, lane, queue, rpc->method, after_ms(task->patience_ms + rpc->extra_ms));
    if (!exchange->call) {
        rpc_abort(rpc);
        return;
    }
    for (int event = 0; event < EVENT_COUNT; event++)
        exchange->tags[event] = (struct tag){exchange, event};
    if (rpc->begin)
        rpc->begin(rpc);
    traffic.calls++;
    send_next(exchange, true);
    receive_next(exchange, true);
    grpc_op end = {.op = GRPC_OP_RECV_STATUS_ON_CLIENT,
                   .data.recv_status_on_client = {&exchange->closing, &exchange->code,
                                                  &exchange->detail, NULL}};
    start_batch(exchange, EVENT_ENDED, &end, 1);
}

static struct bytes slice_bytes(const grpc_slice *slice) {
    return (struct bytes){(const char *)GRPC_SLICE_START_PTR(*slice), GRPC_SLICE_LENGTH(*slice)};
}

static bool take_incoming(struct exchange *exchange) {
    struct rpc *rpc = exchange->rpc;
    grpc_byte_buffer_reader reader;
    void *response = NULL;
    if (grpc_byte_buffer_reader_init(&reader, exchange->incoming)) {
        grpc_slice whole = grpc_byte_buffer_reader_readall(&reader);
        traffic.bytes_received += GRPC_SLICE_LENGTH(whole);
        exchange->bytes_received += GRPC_SLICE_LENGTH(whole);
        response =
            rpc->response_type ? proto_unpack(rpc->response_type, slice_bytes(&whole)) : NULL;
        grpc_slice_unref(whole);
        grpc_byte_buffer_reader_destroy(&reader);
    }
    grpc_byte_buffer_destroy(exchange->incoming);
    exchange->incoming = NULL;
    bool wanted = (rpc->response_type && !response) || (exchange->heard && rpc->shape == RPC_SINGLE)
                      ? rpc_reject(rpc, GRPC_STATUS_DATA_LOSS, "its answer is malformed")
                      : !rpc->code && (!rpc->take || rpc->take(rpc, response));
    exchange->heard = true;
    proto_free(response);
    return wanted;
}

static void close_exchange(struct exchange *exchange) {
    struct rpc *rpc = exchange->rpc;
    if (exchange->code == GRPC_STATUS_NOT_FOUND)
        traffic.last_heard_ms = exchange->moved_ms;
    if (!rpc->code && exchange->code) {
        rpc->code = exchange->code;
        rpc->detail = credentials_scrub(&rpc->task->arena, &rpc->headers->credentials,
                                        slice_bytes(&exchange->detail));
    } else if (!rpc->code && !exchange->heard && rpc->shape == RPC_SINGLE) {
        rpc_reject(rpc, GRPC_STATUS_DATA_LOSS, "it gave no answer");
    }
    grpc_slice_unref(exchange->detail);
    grpc_metadata_array_destroy(&exchange->opening);
    grpc_metadata_array_destroy(&exchange->closing);
    grpc_call_unref(exchange->call);
    exchange->call = NULL;
}

static void handle(struct exchange *exchange, enum event event, bool succeeded) {
    exchange->moved_ms = clock_steady_ms();
    if (event == EVENT_SENT) {
        grpc_byte_buffer_destroy(exchange->outgoing);
        /* A server that has the blob already ends the call early, and may well say OK. */
        if (succeeded && !exchange->sent_last && !exchange->rpc->code)
            send_next(exchange, false);
    } else if (event == EVENT_RECEIVED && exchange->incoming) {
        traffic.last_heard_ms = exchange->moved_ms;
        if (take_incoming(exchange))
            receive_next(exchange, false);
        else
            grpc_call_cancel(exchange->call, NULL);
    }
    if (!--exchange->pending)
        close_exchange(exchange);
}

static bool has_stalled(const struct exchange *exchange) {
    const struct rpc *rpc = exchange->rpc;
    /* A server may read or hash all of a large blob before it says anything. */
    enum { SERVER_SPEEDUP = 80 };
    uint64_t now = clock_steady_ms(),
             patience = rpc->task->patience_ms + rpc->extra_ms / SERVER_SPEEDUP;
    bool drips = rpc->request && now - exchange->opened_ms >
                                     2 * patience + exchange->bytes_received / SLOWEST_DOWNLOAD;
    return rpc->shape == RPC_TRANSFER && (drips || now - exchange->moved_ms > patience);
}

static void supervise(struct exchange *exchange, bool wanted) {
    struct rpc *rpc = exchange->rpc;
    if (!exchange->pending || rpc->code)
        return;
    if (!wanted) {
        rpc_reject(rpc, GRPC_STATUS_CANCELLED, "the wrapper has gone");
    } else if (has_stalled(exchange)) {
        rpc->code = GRPC_STATUS_DEADLINE_EXCEEDED;
        rpc->detail = "the transfer stalled";
    } else if (!rpc->tick || rpc->tick(rpc)) {
        return;
    }
    grpc_call_cancel(exchange->call, NULL);
}

static void try_each(struct task *task, struct rpc *const *calls, size_t count) {
    struct exchange *exchanges = ARENA_NEW(&task->arena, struct exchange, count);
    grpc_completion_queue *queue = grpc_completion_queue_create_for_next(NULL);
    size_t open = 0;
    for (size_t i = 0; i < count; i++) {
        open_exchange(&exchanges[i], calls[i], queue);
        open += exchanges[i].pending > 0;
    }
    while (open) {
        grpc_event event = grpc_completion_queue_next(queue, after_ms(HEARTBEAT_MS), NULL);
        if (event.type == GRPC_OP_COMPLETE) {
            const struct tag *tag = event.tag;
            handle(tag->exchange, tag->event, event.success);
            open -= !tag->exchange->pending;
        }
        bool wanted = task_tick(task);
        for (size_t i = 0; i < count; i++)
            supervise(&exchanges[i], wanted);
    }
    grpc_completion_queue_destroy(queue);
}

bool is_transient(grpc_status_code code) {
    return code == GRPC_STATUS_UNKNOWN || code == GRPC_STATUS_DEADLINE_EXCEEDED ||
           code == GRPC_STATUS_ABORTED || code == GRPC_STATUS_INTERNAL ||
           code == GRPC_STATUS_UNAVAILABLE || code == GRPC_STATUS_RESOURCE_EXHAUSTED ||
           code == GRPC_STATUS_CANCELLED;
}

static bool was_refused(const struct rpc *rpc) {
    return !rpc->rejected &&
           (rpc->code == GRPC_STATUS_UNAUTHENTICATED || rpc->code == GRPC_STATUS_PERMISSION_DENIED);
}

static bool is_worth_repeating(const struct rpc *rpc, unsigned tries, uint64_t started_ms) {
    return !rpc->rejected && rpc->shape != RPC_OPERATION && is_transient(rpc->code) &&
           task_may_retry(rpc->task, tries, started_ms);
}

void rpc_run(struct task *task, struct rpc *const *calls, size_t count) {
    struct rpc **left = ARENA_NEW(&task->arena, struct rpc *, count);
    struct headers *headers = ARENA_NEW(&task->arena, struct headers, 1);
    uint64_t refused = 0, started_ms = clock_steady_ms();
    for (size_t i = 0; i < count; i++) {
        left[i] = calls[i];
        left[i]->task = task;
        left[i]->headers = headers;
        left[i]->rejected = false;
    }
    for (unsigned tries = 0; count; tries++) {
        if (!headers_make(task, left[0]->method, refused, headers)) {
            while (count--)
                rpc_abort(left[count]);
            return;
        }
        try_each(task, left, count);
        bool may_renew = headers->credentials.edition && !refused;
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            bool renews = may_renew && was_refused(left[i]);
            refused = renews ? headers->credentials.edition : refused;
            if (renews || is_worth_repeating(left[i], tries, started_ms))
                left[kept++] = left[i];
        }
        count = kept && task_back_off(task, tries) ? kept : 0;
    }
}

bool rpc_check(const struct rpc *rpc) {
    /* In the order of grpc_status_code. */
    static const struct {
        const char *name;
        enum fault fault;
    } codes[] = {
        {"OK", FAULT_OTHER},
        {"CANCELLED", FAULT_OTHER},
        {"UNKNOWN", FAULT_OTHER},
        {"INVALID_ARGUMENT", FAULT_REQUEST},
        {"DEADLINE_EXCEEDED", FAULT_SLOW},
        {"NOT_FOUND", FAULT_BAD_DATA},
        {"ALREADY_EXISTS", FAULT_OTHER},
        {"PERMISSION_DENIED", FAULT_CREDENTIALS},
        {"RESOURCE_EXHAUSTED", FAULT_OTHER},
        {"FAILED_PRECONDITION", FAULT_OTHER},
        {"ABORTED", FAULT_OTHER},
        {"OUT_OF_RANGE", FAULT_OTHER},
        {"UNIMPLEMENTED", FAULT_REQUEST},
        {"INTERNAL", FAULT_OTHER},
        {"UNAVAILABLE", FAULT_UNREACHABLE},
        {"DATA_LOSS", FAULT_BAD_DATA},
        {"UNAUTHENTICATED", FAULT_CREDENTIALS},
    };
    if (!rpc->code)
        return true;
    grpc_status_code code = (size_t)rpc->code < COUNT(codes) ? rpc->code : GRPC_STATUS_UNKNOWN;
    return task_fail(rpc->task, codes[code].fault,
                     arena_format(&rpc->task->arena, "%s: %s%s%s", path_name(rpc->method),
                                  codes[code].name, *rpc->detail ? ": " : "", rpc->detail));
}

bool rpc_run_one(struct task *task, struct rpc *rpc) {
    rpc_run(task, &rpc, 1);
    return rpc_check(rpc);
}
