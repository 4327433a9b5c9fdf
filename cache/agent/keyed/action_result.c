#include "cache/agent/keyed/action_result.h"

#include <stdlib.h>

enum { NAME_LIMIT = 32 };

struct entry_key action_key(struct arena *arena, struct cas_digest key, unsigned slot) {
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

static int by_path(const void *a, const void *b) {
    return strcmp((*(V2(OutputFile) *const *)a)->path, (*(V2(OutputFile) *const *)b)->path);
}

V2(ActionResult) *
    action_result_of(struct arena *arena, const struct cas_blob *files, size_t count) {
    V2(ActionResult) *result = proto_new(arena, V2_TYPE(action_result));
    result->output_files = ARENA_NEW(arena, V2(OutputFile) *, count);
    result->n_output_files = count;
    for (size_t i = 0; i < count; i++) {
        V2(OutputFile) *file = result->output_files[i] = proto_new(arena, V2_TYPE(output_file));
        file->path = (char *)files[i].name;
        file->digest = proto_digest_of(arena, files[i].digest);
        if (files[i].data)
            file->contents = proto_data((struct bytes){files[i].data, files[i].digest.size});
    }
    qsort(result->output_files, count, sizeof *result->output_files, by_path);
    return result;
}
