#include "cache/agent/entries.h"

#include "cache/agent/capabilities.h"
#include "cache/agent/results.h"
#include "cache/util/files.h"

/* Slots are read a page at a time, each four times the last; and the next only if one ends full. */
enum { FIRST_PAGE = 3, SLOT_COUNT = 63, MOST_CLAIMS = 4 };

struct slots {
    struct pseudo_action actions[SLOT_COUNT];
    struct result results[SLOT_COUNT];
    size_t count;
};

static bool read_slots(struct task *task, struct cas_digest key, struct slots *slots) {
    slots->count = 0;
    task->action_id = cas_digest_hex(&task->arena, key);
    for (size_t page = FIRST_PAGE; slots->count < SLOT_COUNT; page *= 4) {
        for (size_t i = slots->count; i < slots->count + page; i++)
            slots->actions[i] = pseudo_action_of(&task->arena, key, (unsigned)i);
        if (!results_get(task, slots->actions + slots->count, page, slots->results + slots->count))
            return false;
        slots->count += page;
        if (!slots->results[slots->count - 1].found)
            break;
    }
    return true;
}

static const struct cas_blob *selector_in(const struct result *slot) {
    return slot->file_count == 1 && !strcmp(slot->files->name, SELECTOR_FILE) ? slot->files : NULL;
}

/* The entry is at fault, rather than the server. */
static bool is_broken_entry(const struct task *task) {
    return task->code == GRPC_STATUS_NOT_FOUND || task->code == GRPC_STATUS_DATA_LOSS;
}

static bool excuse_broken_entry(struct task *task, struct message *reply) {
    if (!is_broken_entry(task))
        return false;
    reply->text = task->trouble;
    task_forgive(task);
    return true;
}

bool entries_find(struct task *task, const struct message *request, struct message *reply) {
    struct slots slots;
    struct cas_blob selectors[SLOT_COUNT];
    size_t count = 0;
    uint64_t room = TEXT_SIZE_LIMIT;
    if (request->item_count != 1 || !read_slots(task, request->items[0].digest, &slots))
        return false;
    /* The newest first. */
    for (size_t i = slots.count; i--;) {
        const struct cas_blob *selector = selector_in(&slots.results[i]);
        if (selector && selector->digest.size <= room) {
            room -= selector->digest.size;
            selectors[count++] = *selector;
        } else if (slots.results[i].found) {
            reply->text = "an entry is malformed";
        }
    }
    bool done = cas_download(task, selectors, count) || excuse_broken_entry(task, reply);
    for (size_t i = 0; i < count; i++) {
        if (selectors[i].done)
            reply->files[reply->file_count++] = selectors[i].fd;
        else
            close_fd(&selectors[i].fd);
    }
    return done;
}

bool entries_fetch(struct task *task, const struct message *request, struct message *reply) {
    struct pseudo_action actions[SLOT_COUNT];
    struct result results[SLOT_COUNT];
    size_t count = request->item_count, first = 0;
    if (!count || count > SLOT_COUNT)
        return false;
    for (size_t i = 0; i < count; i++)
        actions[i] = pseudo_action_of(&task->arena, request->items[i].digest, 0);
    task->action_id = cas_digest_hex(&task->arena, actions[0].action.digest);
    if (!results_get(task, actions, count, results))
        return false;
    while (first < count && !results[first].found)
        first++;
    reply->number = first;
    return first == count || result_download(task, &results[first], reply) ||
           excuse_broken_entry(task, reply);
}

static bool upload_missing(struct task *task, struct cas_blob *blobs, size_t count) {
    return cas_find(task, blobs, count) && cas_upload(task, blobs, count);
}

static bool holds(const struct result *slot, const struct cas_blob *selector) {
    return selector_in(slot) && cas_digest_equal(slot->files->digest, selector->digest);
}

/* Another machine may take a free slot first, so each is read back. That also shows up a server
 * that says OK to a client which may not write. */
static bool claim_slot(struct task *task, struct cas_digest key, const struct cas_blob *selector) {
    struct slots slots;
    for (int claims = 0; read_slots(task, key, &slots); claims++) {
        for (size_t i = 0; i < slots.count; i++)
            if (holds(&slots.results[i], selector))
                return true;
        if (claims == MOST_CLAIMS)
            return task_fail(task, GRPC_STATUS_PERMISSION_DENIED,
                             "the server did not keep an entry that it had accepted");
        size_t slot = 0;
        while (slot < slots.count && slots.results[slot].found)
            slot++;
        if (slot == SLOT_COUNT)
            slot = selector->digest.hash[0] % SLOT_COUNT;
        struct cas_blob blobs[] = {slots.actions[slot].command, slots.actions[slot].action};
        if (!cas_upload(task, blobs, COUNT(blobs)) ||
            !result_put(task, &slots.actions[slot], selector, 1))
            return false;
    }
    return false;
}

bool entries_publish(struct task *task, const struct message *request) {
    enum { KEYS = 2 };
    if (!capabilities_known().accepts_results)
        return task_fail(task, GRPC_STATUS_PERMISSION_DENIED,
                         "the server takes no results from this client; set remote_upload = off");
    size_t count = request->item_count - KEYS;
    struct cas_blob *blobs = ARENA_NEW(&task->arena, struct cas_blob, count + 2);
    uint64_t offset = 0;
    for (size_t i = 0; i < count; offset += blobs[i++].digest.size) {
        const struct item *file = &request->items[KEYS + i];
        blobs[i] = (struct cas_blob){.name = file->name, .fd = request->files[0], .offset = offset};
        if (!cas_digest_file(blobs[i].fd, offset, file->digest.size, -1, &blobs[i].digest))
            return task_fail_with_errno(task, "read its copy of a file");
    }
    struct pseudo_action action = pseudo_action_of(&task->arena, request->items[1].digest, 0);
    task->action_id = cas_digest_hex(&task->arena, action.action.digest);
    blobs[count] = action.command;
    blobs[count + 1] = action.action;
    return upload_missing(task, blobs, count + 2) &&
           result_put(task, &action, blobs + 1, count - 1) &&
           claim_slot(task, request->items[0].digest, &blobs[0]);
}
