/* The headers that authenticate a request: those of the remote_header setting, then those from the
 * credential helper. Their values are secret, so pass whatever a server says through
 * credentials_scrub before it is shown or logged. */
#pragma once

#include "cache/agent/backend/task.h"

struct credentials {
    struct strvec names, values; /* The names are in lower case. */
    struct strvec secrets;
    uint64_t edition; /* Of the helper's answer; 0 without a helper. */
};

/* The helper is asked about `uri` if it has not answered yet, if its answer has expired, or if that
 * is still the edition `refused`. One answer serves all requests, since they go to one server. */
bool credentials_get(struct task *task, const char *uri, uint64_t refused,
                     struct credentials *credentials);
/* `text` as one short line with no secret in it. */
const char *credentials_scrub(struct arena *arena, const struct credentials *credentials,
                              struct bytes text);
/* Fails if only one of the client certificate and its key is set. */
bool credentials_check_pair(struct task *task);
