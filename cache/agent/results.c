#include "cache/agent/results.h"

#include "cache/agent/capabilities.h"
#include "cache/agent/rpc.h"
#include "cache/util/files.h"

#include <stdlib.h>

enum { NAME_LIMIT = 32, INLINE_LIMIT = 128 << 10 };

struct pseudo_action pseudo_action_of(struct arena *arena, struct cas_digest key, unsigned slot) {
    V2(Command) *command = proto_new(arena, V2_TYPE(command));
    V2(Action) *action = proto_new(arena, V2_TYPE(action));
    char *words[] = {"ccshim-entry-v1", cas_digest_hex(arena, key),
                     arena_format(arena, "%u", slot)};
    command->arguments = words;
    command->n_arguments = COUNT(words);
    struct cas_blob packed = cas_blob_of(proto_pack(arena, command));
    action->command_digest = proto_digest_of(arena, packed.digest);
    action->input_root_digest = proto_digest_of(arena, cas_digest_of(bytes_of("")));
    return (struct pseudo_action){packed, cas_blob_of(proto_pack(arena, action))};
}

struct result result_read(struct arena *arena, const V2(ActionResult) * message) {
    const struct result malformed = {.found = true, .exit_code = message->exit_code};
    struct result result = malformed;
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

bool result_download(struct task *task, const struct result *result, struct message *reply) {
    bool done = cas_download(task, result->files, result->file_count);
    for (size_t i = 0; i < result->file_count; i++) {
        struct cas_blob *file = &result->files[i];
        if (done) {
            message_add(&task->arena, reply, file->name)->digest = file->digest;
            reply->files[reply->file_count++] = file->fd;
        } else {
            close_fd(&file->fd);
        }
    }
    return done;
}

struct reading {
    struct rpc rpc;
    struct result *result;
};

static bool take_result(struct rpc *rpc, const void *response) {
    *((struct reading *)rpc)->result = result_read(&rpc->task->arena, response);
    return true;
}

bool results_get(struct task *task, const struct pseudo_action *actions, size_t count,
                 struct result *results) {
    static char *inlined[] = {SELECTOR_FILE};
    struct arena *arena = &task->arena;
    struct rpc **calls = ARENA_NEW(arena, struct rpc *, count);
    for (size_t i = 0; i < count; i++) {
        struct reading *reading = ARENA_NEW(arena, struct reading, 1);
        V2(GetActionResultRequest) *request = proto_new(arena, V2_TYPE(get_action_result_request));
        request->instance_name = instance_of(task);
        request->action_digest = proto_digest_of(arena, actions[i].action.digest);
        request->inline_output_files = inlined;
        request->n_inline_output_files = COUNT(inlined);
        results[i] = (struct result){0};
        *reading = (struct reading){{V2_METHOD("ActionCache/GetActionResult"), request,
                                     V2_TYPE(action_result), .take = take_result},
                                    &results[i]};
        calls[i] = &reading->rpc;
    }
    rpc_run(task, calls, count);
    for (size_t i = 0; i < count; i++) {
        if (calls[i]->code == GRPC_STATUS_DATA_LOSS)
            results[i] = (struct result){.found = true};
        else if (calls[i]->code != GRPC_STATUS_NOT_FOUND && !rpc_check(calls[i]))
            return false;
    }
    return true;
}

static int by_path(const void *a, const void *b) {
    return strcmp((*(V2(OutputFile) *const *)a)->path, (*(V2(OutputFile) *const *)b)->path);
}

bool result_put(struct task *task, const struct pseudo_action *action, const struct cas_blob *files,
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
    request->instance_name = instance_of(task);
    request->action_digest = proto_digest_of(arena, action->action.digest);
    request->action_result = result;
    struct rpc rpc = {.method = V2_METHOD("ActionCache/UpdateActionResult"), .request = request};
    rpc_run(task, &(struct rpc *){&rpc}, 1);
    return rpc.code == GRPC_STATUS_ALREADY_EXISTS || rpc_check(&rpc);
}
