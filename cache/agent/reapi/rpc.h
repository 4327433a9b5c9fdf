/* Makes gRPC calls, several at once, with credentials, deadlines and retries.
 *
 * To give the callbacks state of your own, make `struct rpc` the first member of a larger struct.
 */
#pragma once

#include "cache/agent/backend/backend.h"
#include "cache/agent/keyed/messages.h"
#include "proto/bytestream.pb-c.h"
#include "proto/operations.pb-c.h"

#include <grpc/status.h>

struct rpc {
    const char *method;
    const void *request; /* The only one; or NULL, and then `produce` makes a stream of them. */
    const ProtobufCMessageDescriptor *response_type;

    /* Any may be NULL. One that returns false or NULL must have called rpc_reject. */
    void (*begin)(struct rpc *rpc); /* Before each try. */
    const void *(*produce)(struct rpc *rpc, bool *last);
    bool (*take)(struct rpc *rpc, const void *response); /* Which is freed afterwards. */
    bool (*tick)(struct rpc *rpc);

    uint64_t extra_ms; /* Beyond the task's patience, for the whole call. */
    enum {
        RPC_SINGLE,   /* One message each way. */
        RPC_TRANSFER, /* It also fails if it stalls or drips. */
        RPC_OPERATION /* It has a lane of its own, and is not tried again. */
    } shape;
    unsigned lane; /* Of an operation. */

    /* The rest is set by rpc_run. */
    struct task *task;
    const struct headers *headers;
    grpc_status_code code;
    const char *detail;
    bool rejected;
};

/* Returns when every call has its code. */
void rpc_run(struct task *task, struct rpc *const *calls, size_t count);
/* Runs one call, and makes its failure the task's. */
bool rpc_run_one(struct task *task, struct rpc *rpc);

/* Ends the call, for good. Always returns false. */
bool rpc_reject(struct rpc *rpc, grpc_status_code code, const char *detail);
/* The same, for the failure that the task already has. */
bool rpc_abort(struct rpc *rpc);
/* The same for a failure that the server reports inside a response. It may be tried again. */
bool rpc_adopt_status(struct rpc *rpc, const Google__Rpc__Status *status);
/* True if the call went well. Otherwise makes its failure the task's. */
bool rpc_check(const struct rpc *rpc);

bool is_transient(grpc_status_code code);
