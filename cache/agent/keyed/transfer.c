#include "cache/agent/keyed/transfer.h"

#include "cache/agent/keyed/action_result.h"
#include "cache/util/clock.h"

enum { ENTRY_LIMIT = 2 * INLINE_LIMIT };

void transfer_begin(struct transfer *transfer) {
    transfer->is_refused = false;
    transfer->entry = (struct buffer){.arena = &transfer->arena};
    if (transfer->sink.blob)
        sink_begin(&transfer->sink, false);
}

bool transfer_add(struct transfer *transfer, struct bytes bytes) {
    if (transfer->sink.blob)
        transfer->is_refused = !sink_add(&transfer->sink, bytes);
    else if (transfer->entry.size + bytes.size > ENTRY_LIMIT)
        transfer->is_refused = true;
    else
        buffer_add(&transfer->entry, bytes.data, bytes.size);
    return !transfer->is_refused;
}

struct pace pace_of(const struct transfer *transfers, size_t count) {
    uint64_t now = clock_steady_ms();
    struct pace pace = {.started_ms = now, .moved_ms = now};
    for (const struct transfer *transfer = transfers; transfer < transfers + count; transfer++) {
        pace.upload_size += transfer->upload ? transfer->upload->digest.size : 0;
        pace.download_size += transfer->sink.blob ? transfer->sink.blob->digest.size : 0;
    }
    return pace;
}

void pace_note(struct pace *pace, size_t bytes) {
    traffic.last_heard_ms = pace->moved_ms = clock_steady_ms();
    *(pace->upload_size ? &traffic.bytes_sent : &traffic.bytes_received) += bytes;
    pace->bytes += bytes;
}

/* How long it may have taken to come this far. Its size is only the store's word, so the larger it
 * is said to be, the faster it must come. */
static uint64_t download_allowance(const struct pace *pace, uint64_t patience) {
    enum { MOST_PATIENCES = 30 };
    uint64_t bytes = pace->bytes < pace->download_size ? pace->bytes : pace->download_size,
             rate = pace->download_size / (MOST_PATIENCES * patience),
             earned = bytes / (rate > SLOWEST_DOWNLOAD ? rate : SLOWEST_DOWNLOAD);
    return earned > patience ? earned : patience;
}

bool pace_has_stalled(const struct pace *pace, const struct task *task) {
    /* A store may hash or write out all of a large upload before it says anything. */
    enum { STORED_PER_MS = 1280 };
    uint64_t now = clock_steady_ms(),
             patience = task->patience_ms + pace->upload_size / STORED_PER_MS,
             allowance = pace->upload_size ? patience + pace->bytes / SLOWEST_UPLOAD
                                           : download_allowance(pace, patience);
    return now - pace->moved_ms > patience || now - pace->started_ms > allowance;
}
