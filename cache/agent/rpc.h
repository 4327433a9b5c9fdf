/* Calls to the server, several at once, with deadlines and retries.
 *
 * Put a `struct rpc` first in a structure of your own, and the callbacks can reach the rest of it.
 */
#ifndef CACHE_AGENT_RPC_H
#define CACHE_AGENT_RPC_H

#include "cache/agent/messages.h"
#include "cache/agent/task.h"

/* In bytes a millisecond. Below the first, compiling is quicker. */
enum { SLOWEST_DOWNLOAD = 256, SLOWEST_UPLOAD = 16 };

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
/* The same for a failure that the server reports inside a response. It may be tried again. */
bool rpc_adopt_status(struct rpc *rpc, const Google__Rpc__Status *status);
/* True if the call went well. Otherwise makes its failure the task's. */
bool rpc_check(const struct rpc *rpc);

bool is_transient(grpc_status_code code);
/* Sleeps for longer after each failed try. */
bool back_off(struct task *task, unsigned tries);

struct traffic {
    uint64_t calls, bytes_sent, bytes_received;
    uint64_t last_heard_ms;
};

struct traffic rpc_traffic(void);

#endif
