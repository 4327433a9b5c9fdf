/* Reads and writes entries in the action cache. */
#include "cache/agent/reapi/methods.h"

#include "cache/agent/reapi/rpc.h"

struct reading {
    struct rpc rpc;
    struct remote_entry *result;
};

static bool take_result(struct rpc *rpc, const void *response) {
    *((struct reading *)rpc)->result = action_result_read(&rpc->task->arena, response);
    return true;
}

bool reapi_get_entries(struct task *task, const struct entry_key *keys, size_t count,
                       struct remote_entry *entries) {
    static char *inlined[] = {SELECTOR_FILE};
    struct arena *arena = &task->arena;
    struct rpc **calls = ARENA_NEW(arena, struct rpc *, count);
    for (size_t i = 0; i < count; i++) {
        struct reading *reading = ARENA_NEW(arena, struct reading, 1);
        V2(GetActionResultRequest) *request = proto_new(arena, V2_TYPE(get_action_result_request));
        ADDRESS_REQUEST(task, request);
        request->action_digest = proto_digest_of(arena, keys[i].digest);
        request->inline_output_files = inlined;
        request->n_inline_output_files = COUNT(inlined);
        entries[i] = (struct remote_entry){0};
        *reading = (struct reading){{V2_METHOD("ActionCache/GetActionResult"), request,
                                     V2_TYPE(action_result), .take = take_result},
                                    &entries[i]};
        calls[i] = &reading->rpc;
    }
    rpc_run(task, calls, count);
    for (size_t i = 0; i < count; i++) {
        if (calls[i]->code == GRPC_STATUS_DATA_LOSS)
            entries[i] = (struct remote_entry){.found = true};
        else if (calls[i]->code != GRPC_STATUS_NOT_FOUND && !rpc_check(calls[i]))
            return false;
    }
    return true;
}

bool reapi_put_entry(struct task *task, const struct entry_key *key, const struct cas_blob *files,
                     size_t count) {
    struct arena *arena = &task->arena;
    V2(UpdateActionResultRequest) *request =
        proto_new(arena, V2_TYPE(update_action_result_request));
    ADDRESS_REQUEST(task, request);
    request->action_digest = proto_digest_of(arena, key->digest);
    request->action_result = action_result_of(arena, files, count);
    struct rpc rpc = {.method = V2_METHOD("ActionCache/UpdateActionResult"), .request = request};
    rpc_run(task, &(struct rpc *){&rpc}, 1);
    return rpc.code == GRPC_STATUS_ALREADY_EXISTS || rpc_check(&rpc);
}
