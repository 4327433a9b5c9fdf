/* One download or upload of the bytes under a name: all that a transport has to do. */
#pragma once

#include "cache/agent/backend/backend.h"

struct transfer {
    const char *name;              /* "ac/HASH" for an entry, or "cas/HASH" for a blob. */
    const struct cas_blob *upload; /* NULL for a download. */

    /* The transport sets these, for a download. */
    bool found;
    bool is_hidden; /* The store would not say whether it has the name. */

    /* The rest is not for the transport. */
    struct blob_sink sink; /* Of a blob. */
    struct arena arena;    /* Holds `entry`, so that each download can have its own thread. */
    struct buffer entry;
    bool is_refused;
};

/* Call before a download's first bytes, and again to start it over. */
void transfer_begin(struct transfer *transfer);
/* Returns false if no more bytes are wanted. That is no failure of the transport's. */
bool transfer_add(struct transfer *transfer, struct bytes bytes);

/* How the transfers of one batch are getting on. Times are on the steady clock. */
struct pace {
    uint64_t started_ms, moved_ms, bytes;
    uint64_t upload_size;   /* 0 if they are downloads. */
    uint64_t download_size; /* Of the blobs. Entries are small, and count for nothing. */
};

struct pace pace_of(const struct transfer *transfers, size_t count);
void pace_note(struct pace *pace, size_t bytes);
/* Whether they have been silent for too long, or are too slow to be worth the wait. */
bool pace_has_stalled(const struct pace *pace, const struct task *task);
