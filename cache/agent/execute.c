#include "cache/agent/execute.h"

#include "cache/agent/breaker.h"
#include "cache/agent/capabilities.h"
#include "cache/agent/inputs.h"
#include "cache/agent/job_slots.h"
#include "cache/agent/operation.h"

#include <stdlib.h>

enum { CANNOT_EXECUTE = 126 };

/* The blobs of an action: the inputs, in the request's order, and then what describes them. */
struct blobs {
    struct cas_blob *items;
    size_t count;
};

static proto_digest *add_message(struct arena *arena, struct blobs *blobs, const void *message) {
    struct cas_blob blob = cas_blob_of(proto_pack(arena, message));
    *ARENA_PUSH(arena, blobs->items, blobs->count) = blob;
    return proto_digest_of(arena, blob.digest);
}

static int by_name(const void *a, const void *b) {
    return strcmp((*(const struct item *const *)a)->name, (*(const struct item *const *)b)->name);
}

/* `inputs` are sorted, and the first `skipped` bytes of their names are the folder's path. */
static proto_digest *add_folder(struct arena *arena, struct blobs *blobs,
                                const struct item *const *inputs, size_t count, size_t skipped) {
    V2(Directory) *folder = proto_new(arena, V2_TYPE(directory));
    for (size_t i = 0, end; i < count; i = end) {
        const char *name = inputs[i]->name + skipped;
        size_t length = strcspn(name, "/");
        for (end = i + 1; name[length] && end < count &&
                          !strncmp(inputs[end]->name + skipped, name, length + 1);)
            end++;
        if (name[length]) {
            V2(DirectoryNode) *node = proto_new(arena, V2_TYPE(directory_node));
            node->name = arena_copy(arena, name, length);
            node->digest = add_folder(arena, blobs, inputs + i, end - i, skipped + length + 1);
            *ARENA_PUSH(arena, folder->directories, folder->n_directories) = node;
        } else {
            V2(FileNode) *node = proto_new(arena, V2_TYPE(file_node));
            node->name = (char *)name;
            node->digest = proto_digest_of(arena, inputs[i]->digest);
            node->is_executable = inputs[i]->number != 0;
            *ARENA_PUSH(arena, folder->files, folder->n_files) = node;
        }
    }
    return add_message(arena, blobs, folder);
}

static proto_digest *add_inputs(struct arena *arena, struct blobs *blobs,
                                const struct message *request) {
    const struct item **sorted = ARENA_NEW(arena, const struct item *, request->item_count);
    for (size_t i = 0; i < request->item_count; i++) {
        const struct item *input = sorted[i] = &request->items[i];
        *ARENA_PUSH(arena, blobs->items, blobs->count) = (struct cas_blob){
            .digest = input->digest,
            .data = input->data.size == input->digest.size ? input->data.data : NULL,
            .fd = -1};
    }
    qsort(sorted, request->item_count, sizeof *sorted, by_name);
    return add_folder(arena, blobs, sorted, request->item_count, 0);
}

static int by_name_and_value(const void *left, const void *right) {
    const V2(Platform__Property) *a = *(void *const *)left, *b = *(void *const *)right;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->value, b->value);
}

static V2(Platform) * make_platform(struct arena *arena, const char *lines) {
    V2(Platform) *platform = proto_new(arena, V2_TYPE(platform));
    if (!*lines)
        return platform;
    struct strvec pairs = strvec_split(arena, lines, '\n');
    for (size_t i = 0; i < pairs.count; i++) {
        V2(Platform__Property) *property = proto_new(arena, V2_TYPE(platform__property));
        size_t length = strcspn(pairs.items[i], "=");
        property->name = arena_copy(arena, pairs.items[i], length);
        property->value = (char *)pairs.items[i] + length + 1;
        *ARENA_PUSH(arena, platform->properties, platform->n_properties) = property;
    }
    qsort(platform->properties, platform->n_properties, sizeof *platform->properties,
          by_name_and_value);
    return platform;
}

static V2(Command) * make_command(struct task *task, const char *lines) {
    struct arena *arena = &task->arena;
    V2(Command) *command = proto_new(arena, V2_TYPE(command));
    struct strvec words = strvec_split(arena, lines, '\n'), outputs = {0};
    for (int i = 0; i < MOST_NUMBERED_FILES; i++)
        strvec_push(arena, &outputs, arena_format(arena, "%d", i));
    strvec_push(arena, &outputs, RECORD_FILE);
    strvec_sort(&outputs);
    command->arguments = strvec_array(arena, words);
    command->n_arguments = words.count;
    /* Each server reads only one of the two. */
    command->output_files = command->output_paths = strvec_array(arena, outputs);
    command->n_output_files = command->n_output_paths = outputs.count;
    command->platform =
        make_platform(arena, task->settings->of[SETTING_REMOTE_DEFAULT_EXEC_PROPERTIES].text);
    return command;
}

/* Returns the action's digest. */
static struct cas_digest describe(struct task *task, const struct message *request,
                                  struct blobs *blobs) {
    struct arena *arena = &task->arena;
    V2(Action) *action = proto_new(arena, V2_TYPE(action));
    V2(Command) *command = make_command(task, request->text);
    action->input_root_digest = add_inputs(arena, blobs, request);
    action->command_digest = add_message(arena, blobs, command);
    action->platform = command->platform;
    action->timeout = proto_new(arena, V2_TYPE(duration));
    action->timeout->seconds =
        (int64_t)(task->settings->of[SETTING_REMOTE_EXEC_TIMEOUT].number + 999) / 1000;
    /* Its result depends on the worker's compiler, which the action does not name. */
    action->do_not_cache = true;
    task->action_id = add_message(arena, blobs, action)->hash;
    return blobs->items[blobs->count - 1].digest;
}

/* An input may have been evicted, which servers have no one way to say; or a worker lost. And one
 * that starts an action while it copies another's program can leave that open for writing. */
static bool may_work_next_time(const struct task *task) {
    return task->code == GRPC_STATUS_FAILED_PRECONDITION || task->code == GRPC_STATUS_NOT_FOUND ||
           task->code == GRPC_STATUS_INTERNAL || task->code == GRPC_STATUS_ABORTED ||
           (task->trouble && strstr(task->trouble, "Text file busy"));
}

static bool run(struct task *task, const struct message *request, struct message *reply) {
    struct blobs blobs = {0};
    struct result result;
    struct cas_digest action = describe(task, request, &blobs);
    bool races = request->number;
    if (!inputs_upload(task, blobs.items, blobs.count, true))
        return false;
    if (!operation_run(task, action, races, &result)) {
        if (!may_work_next_time(task))
            return false;
        task_forgive(task);
        if (!inputs_upload(task, blobs.items, blobs.count, false) ||
            !operation_run(task, action, races, &result))
            return false;
    }
    if (result.exit_code == CANNOT_EXECUTE || result.exit_code == CANNOT_EXECUTE + 1)
        return task_fail(
            task, GRPC_STATUS_UNIMPLEMENTED,
            WORKER_TROUBLE
            "cannot run ccshim's program: it may be of another system or architecture");
    if (result.exit_code)
        return task_fail(task, GRPC_STATUS_ABORTED,
                         arena_format(&task->arena,
                                      "the action was killed, or ended with exit code %d",
                                      result.exit_code));
    return result_download(task, &result, reply);
}

bool execute(struct task *task, const struct message *request, struct message *reply) {
    job_slot_take(task, JOB_SLOT_NONE);
    task->patience_ms *= BUSY_PATIENCE;
    task->is_patient = task->expects_load = true;
    if (!breaker_is_closed(task) || !capabilities_learn(task, false))
        return false;
    if (!capabilities_known().executes)
        return task_fail(task, GRPC_STATUS_UNIMPLEMENTED, "the server does not offer execution");
    if (request->number)
        job_slot_offer(task);
    breaker_count_operation(1);
    bool done = run(task, request, reply);
    breaker_count_operation(-1);
    breaker_hear(task, false);
    return done;
}
