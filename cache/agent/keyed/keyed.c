#include "cache/agent/keyed/keyed.h"

static const struct keyed_backend *store_of(const struct task *task) {
    return (const struct keyed_backend *)task->backend;
}

static const char *name_of(struct task *task, const char *kind, struct cas_digest digest) {
    return arena_concat(&task->arena, kind, cas_digest_hex(&task->arena, digest));
}

static bool run(struct task *task, struct transfer *transfers, size_t count) {
    return !count || store_of(task)->transfer(task, transfers, count);
}

/* There is nothing to ask such a store, except whether it is one. */
bool keyed_connect(struct task *task, bool afresh, struct server_status *server) {
    *server =
        (struct server_status){.accepts_results = true,
                               .zstd = task->settings->of[SETTING_REMOTE_CACHE_COMPRESSION].number};
    if (!afresh)
        return true;
    struct transfer absent = {
        .name = name_of(task, "ac/", cas_digest_of(bytes_of(random_uuid(&task->arena))))};
    bool done = run(task, &absent, 1);
    arena_release(&absent.arena);
    server->hides_absence = absent.is_hidden;
    return done && (!absent.found ||
                    task_fail(task, FAULT_REQUEST,
                              "the server is no cache: it answers even for a key that is unused"));
}

/* An empty file is what a crash of the store leaves. */
static struct remote_entry read_entry(struct arena *arena, const struct transfer *transfer) {
    struct remote_entry entry = {.found = transfer->found &&
                                          (transfer->entry.size || transfer->is_refused)};
    V2(ActionResult) *result =
        entry.found && !transfer->is_refused
            ? proto_unpack(V2_TYPE(action_result), buffer_bytes(&transfer->entry))
            : NULL;
    if (result)
        entry = action_result_read(arena, result);
    proto_free(result);
    return entry;
}

bool keyed_get_entries(struct task *task, const struct entry_key *keys, size_t count,
                       struct remote_entry *entries) {
    struct transfer *transfers = ARENA_NEW(&task->arena, struct transfer, count);
    for (size_t i = 0; i < count; i++)
        transfers[i].name = name_of(task, "ac/", keys[i].digest);
    bool done = run(task, transfers, count);
    for (size_t i = 0; i < count; i++) {
        entries[i] = read_entry(&task->arena, &transfers[i]);
        arena_release(&transfers[i].arena);
    }
    return done;
}

bool keyed_put_entry(struct task *task, const struct entry_key *key, const struct cas_blob *files,
                     size_t count) {
    struct arena *arena = &task->arena;
    struct cas_blob *listed = ARENA_NEW(arena, struct cas_blob, count);
    struct transfer *uploads = NULL;
    size_t upload_count = 0, room = INLINE_LIMIT;
    for (size_t i = 0; i < count; i++) {
        uint64_t size = files[i].digest.size;
        char *content = size <= room ? arena_alloc(arena, size) : NULL;
        if (content && !cas_blob_read(&files[i], 0, content, size))
            return task_fail_with_errno(task, "read its copy of a file");
        room -= content ? size : 0;
        listed[i] = (struct cas_blob){files[i].name, files[i].digest, content, .fd = -1};
        if (size && (!content || store_of(task)->reads_entries))
            *ARENA_PUSH(arena, uploads, upload_count) =
                (struct transfer){name_of(task, "cas/", files[i].digest), .upload = &files[i]};
    }
    struct cas_blob entry = cas_blob_of(proto_pack(arena, action_result_of(arena, listed, count)));
    return run(task, uploads, upload_count) &&
           run(task, &(struct transfer){name_of(task, "ac/", key->digest), .upload = &entry}, 1);
}

bool keyed_defer_blobs(struct task *task, struct cas_blob *blobs, size_t count) {
    (void)task, (void)blobs, (void)count;
    return true;
}

bool keyed_get_blobs(struct task *task, struct cas_blob *blobs, size_t count) {
    struct transfer *downloads = NULL;
    size_t download_count = 0;
    for (struct cas_blob *blob = blobs; blob < blobs + count; blob++)
        if (!blob->done)
            *ARENA_PUSH(&task->arena, downloads, download_count) =
                (struct transfer){name_of(task, "cas/", blob->digest), .sink = {.blob = blob}};
    bool done = run(task, downloads, download_count);
    for (size_t i = 0; i < download_count; i++) {
        struct transfer *download = &downloads[i];
        if (!download->found)
            done = task_fail(task, FAULT_BAD_DATA, "a blob is missing");
        else if (download->is_refused || !sink_end(&download->sink))
            done = task_fail(task, FAULT_BAD_DATA,
                             "a blob does not match its digest, or could not be saved");
    }
    return done;
}
