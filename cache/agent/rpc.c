#include "cache/agent/rpc.h"

#include "cache/agent/channel.h"
#include "cache/agent/headers.h"
#include "cache/util/clock.h"
#include "cache/util/digest.h"
#include "cache/util/paths.h"

#include <grpc/byte_buffer_reader.h>
#include <stdatomic.h>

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

static _Atomic uint64_t calls_made, bytes_sent, bytes_received, last_heard_ms;

struct traffic rpc_traffic(void) {
    return (struct traffic){calls_made, bytes_sent, bytes_received, last_heard_ms};
}

bool rpc_reject(struct rpc *rpc, grpc_status_code code, const char *detail) {
    rpc->code = code;
    rpc->detail = detail;
    rpc->rejected = true;
    return false;
}

bool rpc_adopt_status(struct rpc *rpc, const Google__Rpc__Status *status) {
    bool is_known = status->code > GRPC_STATUS_OK && status->code <= GRPC_STATUS_UNAUTHENTICATED;
    rpc->code = is_known ? (grpc_status_code)status->code : GRPC_STATUS_UNKNOWN;
    rpc->detail = headers_scrub(&rpc->task->arena, rpc->headers, bytes_of(status->message));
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
    bytes_sent += protobuf_c_message_pack(message, GRPC_SLICE_START_PTR(slice));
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
        rpc_reject(rpc, rpc->task->code, rpc->task->trouble);
        return;
    }
    for (int event = 0; event < EVENT_COUNT; event++)
        exchange->tags[event] = (struct tag){exchange, event};
    if (rpc->begin)
        rpc->begin(rpc);
    calls_made++;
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
        bytes_received += GRPC_SLICE_LENGTH(whole);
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
        last_heard_ms = exchange->moved_ms;
    if (!rpc->code && exchange->code) {
        rpc->code = exchange->code;
        rpc->detail =
            headers_scrub(&rpc->task->arena, rpc->headers, slice_bytes(&exchange->detail));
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
        last_heard_ms = exchange->moved_ms;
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

bool back_off(struct task *task, unsigned tries) {
    enum { FIRST_PAUSE_MS = 40, MOST_DOUBLINGS = 6 };
    uint64_t pause = FIRST_PAUSE_MS << (tries < MOST_DOUBLINGS ? tries : MOST_DOUBLINGS),
             now = clock_steady_ns();
    return task_sleep(task, pause + hash_of(&now, sizeof now, 0) % (pause / 2));
}

static bool was_refused(const struct rpc *rpc) {
    return !rpc->rejected &&
           (rpc->code == GRPC_STATUS_UNAUTHENTICATED || rpc->code == GRPC_STATUS_PERMISSION_DENIED);
}

/* A wrapper that is waiting could be compiling instead, so all its tries share one patience. */
static bool is_worth_repeating(const struct rpc *rpc, unsigned tries, uint64_t started_ms) {
    const struct task *task = rpc->task;
    if (rpc->rejected || rpc->shape == RPC_OPERATION || !is_transient(rpc->code) ||
        tries >= task->settings->of[SETTING_REMOTE_RETRIES].number)
        return false;
    return clock_steady_ms() - started_ms < (task->is_patient ? 3 : 1) * task->patience_ms / 2;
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
        if (!headers_make(task, refused, headers)) {
            while (count--)
                rpc_reject(left[count], task->code, task->trouble);
            return;
        }
        try_each(task, left, count);
        bool may_renew = headers->edition && !refused;
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            bool renews = may_renew && was_refused(left[i]);
            refused = renews ? headers->edition : refused;
            if (renews || is_worth_repeating(left[i], tries, started_ms))
                left[kept++] = left[i];
        }
        count = kept && back_off(task, tries) ? kept : 0;
    }
}

bool rpc_check(const struct rpc *rpc) {
    static const char *const names[] = {"OK",
                                        "CANCELLED",
                                        "UNKNOWN",
                                        "INVALID_ARGUMENT",
                                        "DEADLINE_EXCEEDED",
                                        "NOT_FOUND",
                                        "ALREADY_EXISTS",
                                        "PERMISSION_DENIED",
                                        "RESOURCE_EXHAUSTED",
                                        "FAILED_PRECONDITION",
                                        "ABORTED",
                                        "OUT_OF_RANGE",
                                        "UNIMPLEMENTED",
                                        "INTERNAL",
                                        "UNAVAILABLE",
                                        "DATA_LOSS",
                                        "UNAUTHENTICATED"};
    if (!rpc->code)
        return true;
    const char *name = (size_t)rpc->code < COUNT(names) ? names[rpc->code] : "UNKNOWN";
    return task_fail(rpc->task, rpc->code,
                     arena_format(&rpc->task->arena, "%s: %s%s%s", path_name(rpc->method), name,
                                  *rpc->detail ? ": " : "", rpc->detail));
}

bool rpc_run_one(struct task *task, struct rpc *rpc) {
    rpc_run(task, &rpc, 1);
    return rpc_check(rpc);
}
