#include "cache/agent/backends.h"

#include "cache/agent/reapi/reapi.h"
#include "cache/util/paths.h"

/* The `remote` setting must accept a new scheme too: see is_address in cache/config. */
static const struct {
    const char *addresses; /* Patterns. */
    const struct backend *backend;
} backends[] = {
    {"grpc://* grpcs://* unix:*", &reapi_backend},
};

const struct backend *backend_for(const char *address) {
    for (size_t i = 0; i < COUNT(backends); i++)
        if (matches_any(address, backends[i].addresses))
            return backends[i].backend;
    /* As in Bazel, a bare HOST:PORT means grpcs. */
    return strstr(address, "://") ? NULL : &reapi_backend;
}
