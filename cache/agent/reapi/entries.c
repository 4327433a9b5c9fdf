/* Entries as action results. The action cache takes only the digest of an Action as a key. So each
 * of our keys is the argument of a Command that is never run, and its result is an exit code of 0
 * with some output files. */
#include "cache/agent/reapi/methods.h"

#include "cache/agent/reapi/rpc.h"

#include <stdlib.h>

enum { NAME_LIMIT = 32, INLINE_LIMIT = 128 << 10 };

struct entry_key reapi_entry_key(struct arena *arena, struct cas_digest key, unsigned slot) {
    V2(Command) *command = proto_new(arena, V2_TYPE(command));
    V2(Action) *action = proto_new(arena, V2_TYPE(action));
    char *words[] = {"ccshim-entry-v1", cas_digest_hex(arena, key),
                     arena_format(arena, "%u", slot)};
    command->arguments = words;
    command->n_arguments = COUNT(words);
    struct cas_blob packed = cas_blob_of(proto_pack(arena, command));
    action->command_digest = proto_digest_of(arena, packed.digest);
    action->input_root_digest = proto_digest_of(arena, cas_digest_of(bytes_of("")));
    struct cas_blob packed_action = cas_blob_of(proto_pack(arena, action));
    return (struct entry_key){packed_action.digest, {packed, packed_action}, 2};
}

struct remote_entry action_result_read(struct arena *arena, const V2(ActionResult) * message) {
    const struct remote_entry malformed = {.found = true};
    struct remote_entry result = malformed;
    size_t inlined = 0;
    for (size_t i = 0; i < message->n_output_files; i++) {
        const V2(OutputFile) *file = message->output_files[i];
        struct cas_blob *blob = ARENA_PUSH(arena, result.files, result.file_count);
        if (i > MOST_NUMBERED_FILES || strlen(file->path) > NAME_LIMIT ||
            !proto_digest_read(file->digest, &blob->digest))
            return malformed;
        blob->name = arena_string(arena, file->path);
        if (file->contents.len == blob->digest.size &&
            (inlined += file->contents.len) <= INLINE_LIMIT)
            blob->data = arena_copy(arena, file->contents.data, file->contents.len);
    }
    return result;
}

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

static int by_path(const void *a, const void *b) {
    return strcmp((*(V2(OutputFile) *const *)a)->path, (*(V2(OutputFile) *const *)b)->path);
}

bool reapi_put_entry(struct task *task, const struct entry_key *key, const struct cas_blob *files,
                     size_t count) {
    struct arena *arena = &task->arena;
    V2(UpdateActionResultRequest) *request =
        proto_new(arena, V2_TYPE(update_action_result_request));
    V2(ActionResult) *result = proto_new(arena, V2_TYPE(action_result));
    result->output_files = ARENA_NEW(arena, V2(OutputFile) *, count);
    result->n_output_files = count;
    for (size_t i = 0; i < count; i++) {
        V2(OutputFile) *file = result->output_files[i] = proto_new(arena, V2_TYPE(output_file));
        file->path = (char *)files[i].name;
        file->digest = proto_digest_of(arena, files[i].digest);
    }
    qsort(result->output_files, count, sizeof *result->output_files, by_path);
    ADDRESS_REQUEST(task, request);
    request->action_digest = proto_digest_of(arena, key->digest);
    request->action_result = result;
    struct rpc rpc = {.method = V2_METHOD("ActionCache/UpdateActionResult"), .request = request};
    rpc_run(task, &(struct rpc *){&rpc}, 1);
    return rpc.code == GRPC_STATUS_ALREADY_EXISTS || rpc_check(&rpc);
}
