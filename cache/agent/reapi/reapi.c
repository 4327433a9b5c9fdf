#include "cache/agent/reapi/reapi.h"

#include "cache/agent/reapi/channel.h"
#include "cache/agent/reapi/methods.h"
#include "cache/agent/reapi/rpc.h"

#include <stdlib.h>

/* Servers advertise gRPC's limit of 4 MiB, and then fail at it. Small batches also save memory. */
enum { BATCH_LIMIT = 1 << 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct capabilities known;

struct query {
    struct rpc rpc;
    struct capabilities found;
};

static bool has_zstd(const V2(Compressor__Value) * values, size_t count) {
    while (count--)
        if (values[count] == V2_VALUE(COMPRESSOR__VALUE__ZSTD))
            return true;
    return false;
}

static bool take_capabilities(struct rpc *rpc, const void *response) {
    struct capabilities *found = &((struct query *)rpc)->found;
    const V2(ServerCapabilities) *server = response;
    const V2(CacheCapabilities) *cache = server->cache_capabilities;
    found->executes =
        server->execution_capabilities && server->execution_capabilities->exec_enabled;
    if (!cache)
        return true;
    if (rpc->task->settings->of[SETTING_REMOTE_CACHE_COMPRESSION].number) {
        found->zstd_in_streams =
            has_zstd(cache->supported_compressors, cache->n_supported_compressors);
        found->zstd_in_batches = has_zstd(cache->supported_batch_update_compressors,
                                          cache->n_supported_batch_update_compressors);
    }
    if (cache->action_cache_update_capabilities)
        found->accepts_results = cache->action_cache_update_capabilities->update_enabled;
    if (cache->max_batch_total_size_bytes > 0 && cache->max_batch_total_size_bytes < BATCH_LIMIT)
        found->batch_limit = (uint64_t)cache->max_batch_total_size_bytes;
    if (cache->max_cas_blob_size_bytes > 0)
        found->blob_limit = (uint64_t)cache->max_cas_blob_size_bytes;
    bool has_sha256 = !cache->n_digest_functions;
    for (size_t i = 0; i < cache->n_digest_functions; i++)
        has_sha256 |= cache->digest_functions[i] == V2_VALUE(DIGEST_FUNCTION__VALUE__SHA256);
    return has_sha256 ||
           rpc_reject(rpc, GRPC_STATUS_INVALID_ARGUMENT, "the server does not use SHA-256");
}

static bool ask_capabilities(struct task *task) {
    V2(GetCapabilitiesRequest) *request =
        proto_new(&task->arena, V2_TYPE(get_capabilities_request));
    request->instance_name = instance_of(task);
    struct query query = {{V2_METHOD("Capabilities/GetCapabilities"), request,
                           V2_TYPE(server_capabilities), .take = take_capabilities},
                          {.known = true,
                           .accepts_results = true,
                           .reads_batches = true,
                           .writes_batches = true,
                           .batch_limit = BATCH_LIMIT,
                           .blob_limit = UINT64_MAX}};
    rpc_run(task, &(struct rpc *){&query.rpc}, 1);
    if (query.rpc.code != GRPC_STATUS_UNIMPLEMENTED && !rpc_check(&query.rpc))
        return false;
    pthread_mutex_lock(&lock);
    known = query.found;
    pthread_mutex_unlock(&lock);
    return true;
}

struct capabilities capabilities_known(void) {
    pthread_mutex_lock(&lock);
    struct capabilities copy = known;
    pthread_mutex_unlock(&lock);
    return copy;
}

void capabilities_drop_batches(bool reading) {
    pthread_mutex_lock(&lock);
    *(reading ? &known.reads_batches : &known.writes_batches) = false;
    pthread_mutex_unlock(&lock);
}

static bool reapi_connect(struct task *task, bool afresh, struct server_status *server) {
    bool done = (!afresh && capabilities_known().known) || ask_capabilities(task);
    struct capabilities can = capabilities_known();
    *server = (struct server_status){.accepts_results = can.accepts_results,
                                     .executes = can.executes,
                                     .zstd = can.zstd_in_streams,
                                     .refuses_timeout = timeout_is_refused};
    return done;
}

static void reapi_start(void) {
    /* These can make gRPC log the headers. */
    unsetenv("GRPC_TRACE");
    unsetenv("GRPC_VERBOSITY");
    grpc_init();
}

const struct backend reapi_backend = {
    .start = reapi_start,
    .connect = reapi_connect,
    .reconnect = channel_renew,
    .entry_key = action_key,
    .get_entries = reapi_get_entries,
    .put_entry = reapi_put_entry,
    .has_blobs = reapi_has_blobs,
    .put_blobs = reapi_put_blobs,
    .get_blobs = reapi_get_blobs,
    .describe = reapi_describe,
    .execute = reapi_execute,
    .cancel = reapi_cancel,
    .can_cancel = reapi_can_cancel,
};
