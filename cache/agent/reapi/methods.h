/* What the files of this back end share. Each reapi_ function is the member of `struct backend`
 * with that name: see backend.h. Small blobs travel in batches and large ones in streams, with zstd
 * where the server offers it. */
#pragma once

#include "cache/agent/keyed/action_result.h"

/* What the server can do: asked once, and again after an outage. */
struct capabilities {
    bool known;
    bool accepts_results, executes;
    bool zstd_in_streams, zstd_in_batches; /* And the settings allow it. */
    bool reads_batches, writes_batches;
    uint64_t batch_limit, blob_limit;
};

/* For a batch's limit: what each blob takes besides its content. */
enum { BATCH_OVERHEAD = 128 };

struct capabilities capabilities_known(void);
/* For a server that turns out to lack the call. */
void capabilities_drop_batches(bool reading);

/* The server has refused an action's timeout as too long, so later actions have none. */
extern atomic_bool timeout_is_refused;
/* Asks the server. False if it says that it lacks the call. */
bool reapi_can_cancel(struct task *task);

bool reapi_get_entries(struct task *task, const struct entry_key *keys, size_t count,
                       struct remote_entry *entries);
bool reapi_put_entry(struct task *task, const struct entry_key *key, const struct cas_blob *files,
                     size_t count);
bool reapi_has_blobs(struct task *task, struct cas_blob *blobs, size_t count);
bool reapi_put_blobs(struct task *task, struct cas_blob *blobs, size_t count);
bool reapi_get_blobs(struct task *task, struct cas_blob *blobs, size_t count);
void reapi_describe(struct task *task, struct operation *operation);
bool reapi_execute(struct task *task, struct operation *operation);
void reapi_cancel(struct task *task, const char *name);

/* The ByteStream name of a blob. `upload` is "", or "uploads/UUID/". */
char *cas_resource(struct task *task, const char *upload, struct cas_digest digest, bool zstd);

static inline char *instance_of(const struct task *task) {
    return (char *)task->settings->of[SETTING_REMOTE_INSTANCE_NAME].text;
}

/* A server takes a request with no digest function to use its default, which may be another. */
#define ADDRESS_REQUEST(task, request)                                                             \
    ((request)->instance_name = instance_of(task),                                                 \
     (request)->digest_function = V2_VALUE(DIGEST_FUNCTION__VALUE__SHA256))
