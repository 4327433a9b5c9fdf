#include "cache/agent/entries.h"

#include "cache/agent/compression.h"
#include "cache/util/files.h"

/* Slots are read a page at a time, each four times the last; and the next only if one ends full. */
enum { FIRST_PAGE = 3, SLOT_COUNT = 63, MOST_CLAIMS = 4 };

static const char malformed[] = "an entry is malformed";

struct slots {
    struct entry_key keys[SLOT_COUNT];
    struct remote_entry entries[SLOT_COUNT];
    size_t count;
};

static const struct cas_blob *selector_in(const struct remote_entry *slot) {
    return slot->file_count == 1 && !strcmp(slot->files->name, SELECTOR_FILE) ? slot->files : NULL;
}

/* A damaged slot is used again where it can be replaced. */
static bool is_taken(const struct task *task, const struct remote_entry *slot) {
    return task->backend->is_plain ? selector_in(slot) != NULL : slot->found;
}

static bool read_slots(struct task *task, struct cas_digest key, struct slots *slots) {
    slots->count = 0;
    task->action_id = cas_digest_hex(&task->arena, key);
    for (size_t page = FIRST_PAGE; slots->count < SLOT_COUNT; page *= 4) {
        for (size_t i = slots->count; i < slots->count + page; i++)
            slots->keys[i] = task->backend->entry_key(&task->arena, key, (unsigned)i);
        if (!task->backend->get_entries(task, slots->keys + slots->count, page,
                                        slots->entries + slots->count))
            return false;
        slots->count += page;
        if (!is_taken(task, &slots->entries[slots->count - 1]))
            break;
    }
    return true;
}

/* A broken entry is a miss, and no failure of the server's. */
static bool excuse_broken_entry(struct task *task, struct message *reply) {
    if (task->fault != FAULT_BAD_DATA)
        return false;
    reply->download.flaw = task->trouble;
    task_clear_failure(task);
    return true;
}

/* The reply takes over the blob's file, or else it is closed. */
static void hand_over(struct task *task, struct cas_blob *blob, bool wanted,
                      struct message *reply) {
    if (wanted) {
        file_list_add(&task->arena, &reply->download.files, blob->name, blob->digest);
        reply->fds[reply->fd_count++] = blob->fd;
    } else {
        close_fd(&blob->fd);
    }
}

/* Compressed files go too if there is room, for the local cache to keep as they are. They follow
 * the plain ones, so that no file of the entry can pass for what another expands to. */
bool entry_download(struct task *task, const struct remote_entry *entry, struct message *reply) {
    struct cas_blob plain[MOST_FILES];
    size_t count = 0;
    bool done = blobs_download(task, entry->files, entry->file_count) &&
                files_expand(task, entry->files, entry->file_count, plain, &count);
    size_t spare = MOST_FILES - entry->file_count;
    for (size_t i = 0; i < count; i++)
        hand_over(task, &plain[i], done, reply);
    for (struct cas_blob *file = entry->files; file < entry->files + entry->file_count; file++)
        hand_over(task, file, done && (count <= spare || !file_is_compressed(file)), reply);
    return done;
}

bool entries_find(struct task *task, const struct key_lookup *lookup, struct message *reply) {
    struct slots slots;
    struct cas_blob selectors[SLOT_COUNT];
    size_t count = 0;
    uint64_t room = TEXT_SIZE_LIMIT;
    if (lookup->key_count != 1 || !read_slots(task, lookup->keys[0], &slots))
        return false;
    /* The newest first. */
    for (size_t i = slots.count; i--;) {
        const struct cas_blob *selector = selector_in(&slots.entries[i]);
        if (selector && selector->digest.size <= room) {
            room -= selector->digest.size;
            selectors[count++] = *selector;
        } else if (slots.entries[i].found) {
            reply->download.flaw = malformed;
        }
    }
    bool done = blobs_download(task, selectors, count) || excuse_broken_entry(task, reply);
    for (size_t i = 0; i < count; i++)
        hand_over(task, &selectors[i], selectors[i].done, reply);
    return done;
}

bool entries_fetch(struct task *task, const struct key_lookup *lookup, struct message *reply) {
    struct entry_key keys[SLOT_COUNT];
    struct remote_entry entries[SLOT_COUNT];
    size_t count = lookup->key_count, first = 0;
    if (!count || count > SLOT_COUNT)
        return false;
    for (size_t i = 0; i < count; i++)
        keys[i] = task->backend->entry_key(&task->arena, lookup->keys[i], 0);
    task->action_id = cas_digest_hex(&task->arena, keys[0].digest);
    if (!task->backend->get_entries(task, keys, count, entries))
        return false;
    while (first < count && !entries[first].found)
        first++;
    reply->download.key_index = first;
    if (first < count && !entries[first].file_count)
        reply->download.flaw = malformed;
    return first == count || entry_download(task, &entries[first], reply) ||
           excuse_broken_entry(task, reply);
}

static bool holds(const struct remote_entry *slot, const struct cas_blob *selector) {
    return selector_in(slot) && cas_digest_equal(slot->files->digest, selector->digest);
}

/* Another machine may take a free slot first, so each is read back. That also shows up a server
 * that says OK to a client which may not write. */
static bool claim_slot(struct task *task, struct cas_digest key, const struct cas_blob *selector) {
    struct slots slots;
    for (int claims = 0; read_slots(task, key, &slots); claims++) {
        for (size_t i = 0; i < slots.count; i++)
            if (holds(&slots.entries[i], selector))
                return true;
        if (claims == MOST_CLAIMS)
            return task_fail(task, FAULT_CREDENTIALS,
                             "the server did not keep an entry that it had accepted");
        size_t slot = 0;
        while (slot < slots.count && is_taken(task, &slots.entries[slot]))
            slot++;
        if (slot == SLOT_COUNT)
            slot = selector->digest.hash[0] % SLOT_COUNT;
        struct entry_key *free_key = &slots.keys[slot];
        if (!task->backend->put_blobs(task, free_key->blobs, free_key->blob_count) ||
            !task->backend->put_entry(task, free_key, selector, 1))
            return false;
    }
    return false;
}

/* `*scratch` becomes a file to close, or stays -1. */
static bool describe_files(struct task *task, struct file_list files, int spool, int *scratch,
                           struct cas_blob *blobs) {
    bool compresses =
        task->backend->is_plain && task->settings->of[SETTING_REMOTE_CACHE_COMPRESSION].number;
    uint64_t offset = 0;
    for (size_t i = 0; i < files.count; offset += files.items[i++].digest.size) {
        struct cas_blob *blob = &blobs[i];
        *blob = (struct cas_blob){files.items[i].name, files.items[i].digest, .fd = spool,
                                  .offset = offset};
        /* A slot is known by its selector's digest, which must not depend on the version of zstd.
         */
        if (compresses && i > 0 && !file_compress(task, blob, scratch))
            return false;
        if (!cas_digest_file(blob->fd, blob->offset, blob->digest.size, -1, &blob->digest))
            return task_fail_with_errno(task, "read its copy of a file");
    }
    return true;
}

bool entries_publish(struct task *task, const struct publication *publication, int spool) {
    const struct backend *backend = task->backend;
    struct server_status server;
    if (!backend->connect(task, false, &server))
        return false;
    if (!server.accepts_results)
        return task_fail(task, FAULT_CREDENTIALS,
                         "the server takes no results from this client; set remote_upload = off");
    struct entry_key key = backend->entry_key(&task->arena, publication->result_key, 0);
    size_t count = publication->files.count, total = count + key.blob_count;
    struct cas_blob *blobs = ARENA_NEW(&task->arena, struct cas_blob, total);
    int scratch = -1;
    memcpy(blobs + count, key.blobs, key.blob_count * sizeof *blobs);
    task->action_id = cas_digest_hex(&task->arena, key.digest);
    bool done = describe_files(task, publication->files, spool, &scratch, blobs) &&
                backend->has_blobs(task, blobs, total) && backend->put_blobs(task, blobs, total) &&
                backend->put_entry(task, &key, blobs + 1, count - 1) &&
                claim_slot(task, publication->step_key, &blobs[0]);
    close_fd(&scratch);
    return done;
}

bool entries_try_writing(struct task *task) {
    struct cas_blob blob = cas_blob_of(bytes_of(random_uuid(&task->arena)));
    blob.name = SELECTOR_FILE;
    return task->backend->put_blobs(task, &blob, 1) && claim_slot(task, blob.digest, &blob);
}
