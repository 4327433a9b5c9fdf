/* Describes a command and its inputs as an Action. */
#include "cache/agent/reapi/methods.h"

#include <stdlib.h>

atomic_bool timeout_is_refused;

static proto_digest *add_message(struct arena *arena, struct operation *operation,
                                 const void *message) {
    struct cas_blob blob = cas_blob_of(proto_pack(arena, message));
    *ARENA_PUSH(arena, operation->blobs, operation->blob_count) = blob;
    return proto_digest_of(arena, blob.digest);
}

static int by_name(const void *a, const void *b) {
    return strcmp((*(const struct named_file *const *)a)->name,
                  (*(const struct named_file *const *)b)->name);
}

/* `inputs` are sorted, and the first `skipped` bytes of their names are the folder's path. */
static proto_digest *add_folder(struct arena *arena, struct operation *operation,
                                const struct named_file *const *inputs, size_t count,
                                size_t skipped) {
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
            node->digest = add_folder(arena, operation, inputs + i, end - i, skipped + length + 1);
            *ARENA_PUSH(arena, folder->directories, folder->n_directories) = node;
        } else {
            V2(FileNode) *node = proto_new(arena, V2_TYPE(file_node));
            node->name = (char *)name;
            node->digest = proto_digest_of(arena, inputs[i]->digest);
            node->is_executable = inputs[i]->is_executable;
            *ARENA_PUSH(arena, folder->files, folder->n_files) = node;
        }
    }
    return add_message(arena, operation, folder);
}

static proto_digest *add_input_root(struct arena *arena, struct operation *operation) {
    struct file_list inputs = operation->request->inputs;
    const struct named_file **sorted = ARENA_NEW(arena, const struct named_file *, inputs.count);
    for (size_t i = 0; i < inputs.count; i++)
        sorted[i] = &inputs.items[i];
    qsort(sorted, inputs.count, sizeof *sorted, by_name);
    return add_folder(arena, operation, sorted, inputs.count, 0);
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

/* Schedulers learn an action's size by its Command, and choose a worker by its first output. So
 * the first names the step, though nothing is written there. */
static V2(Command) * make_command(struct task *task, const struct execution *request) {
    enum { NAME_DIGITS = 16 };
    struct arena *arena = &task->arena;
    V2(Command) *command = proto_new(arena, V2_TYPE(command));
    struct strvec words = request->command, outputs = {0};
    strvec_push(arena, &outputs,
                arena_format(arena, ".step-%.*s", NAME_DIGITS,
                             cas_digest_hex(arena, cas_digest_of(bytes_of(request->step_name)))));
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

void reapi_describe(struct task *task, struct operation *operation) {
    struct arena *arena = &task->arena;
    V2(Action) *action = proto_new(arena, V2_TYPE(action));
    V2(Command) *command = make_command(task, operation->request);
    action->input_root_digest = add_input_root(arena, operation);
    action->command_digest = add_message(arena, operation, command);
    action->platform = command->platform;
    if (!timeout_is_refused) {
        action->timeout = proto_new(arena, V2_TYPE(duration));
        action->timeout->seconds =
            (int64_t)(task->settings->of[SETTING_REMOTE_EXEC_TIMEOUT].number + 999) / 1000;
    }
    /* Its result depends on the worker's compiler, which the action does not name. */
    action->do_not_cache = true;
    task->action_id = add_message(arena, operation, action)->hash;
    operation->action = operation->blobs[operation->blob_count - 1].digest;
}
