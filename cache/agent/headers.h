/* The headers that go with every call: the settings', the credential helper's, and RequestMetadata.
 */
#ifndef CACHE_AGENT_HEADERS_H
#define CACHE_AGENT_HEADERS_H

#include "cache/agent/task.h"

#include <grpc/grpc.h>

struct headers {
    grpc_metadata *items; /* In the task's arena. */
    size_t count;
    struct strvec secrets;
    uint64_t edition; /* Of the helper's answer; 0 without a helper. */
};

/* The helper is asked again if its answer has expired, or is still the edition `refused`. */
bool headers_make(struct task *task, uint64_t refused, struct headers *headers);

/* What a server said, as one short line with no secret in it. */
const char *headers_scrub(struct arena *arena, const struct headers *headers, struct bytes text);

const char *random_uuid(struct arena *arena);

#endif
