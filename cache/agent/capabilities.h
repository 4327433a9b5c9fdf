/* What the server can do: asked once, and again after an outage. */
#ifndef CACHE_AGENT_CAPABILITIES_H
#define CACHE_AGENT_CAPABILITIES_H

#include "cache/agent/task.h"

struct capabilities {
    bool known;
    bool accepts_results, executes;
    bool zstd_in_streams, zstd_in_batches; /* And the settings allow it. */
    bool reads_batches, writes_batches;
    uint64_t batch_limit, blob_limit;
};

/* `afresh` asks even if they are known. Fails if the server does not use SHA-256. */
bool capabilities_learn(struct task *task, bool afresh);
struct capabilities capabilities_known(void);
/* For a server that turns out to lack the call. */
void capabilities_drop_batches(bool reading);

static inline char *instance_of(const struct task *task) {
    return (char *)task->settings->of[SETTING_REMOTE_INSTANCE_NAME].text;
}

#endif
