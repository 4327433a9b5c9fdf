#include "cache/agent/reapi/channel.h"

#include "cache/agent/backend/credentials.h"
#include "cache/util/files.h"
#include "cache/util/paths.h"

#include <errno.h>
#include <grpc/grpc_security.h>
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif

enum {
    PEM_LIMIT = 4 << 20,
    RECEIVE_LIMIT = 5 << 20,
    RECONNECT_MS = 250,
    KEEPALIVE_MS = 330000, /* Servers punish a ping that comes within five minutes of the last. */
    MEMORY_QUOTA = 64 << 20
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static grpc_channel *lanes[LANE_COUNT];

/* `*text` is NULL if the setting is empty. */
static bool read_pem(struct task *task, enum setting_id id, const char **text) {
    const char *path = task->settings->of[id].text;
    struct bytes content = {NULL, 0};
    const char *problem = NULL;
    if (*path && !read_file(&task->arena, path, PEM_LIMIT, &content))
        problem = strerror(errno);
    else if (*path && !bytes_contain(content, "-----BEGIN "))
        problem = "not in PEM format";
    *text = content.data;
    return !problem ||
           task_fail(task, FAULT_CREDENTIALS,
                     arena_format(&task->arena, "%s: %s: %s", setting_name(id), path, problem));
}

static grpc_channel_credentials *secure_credentials(struct task *task) {
    const char *roots;
    grpc_ssl_pem_key_cert_pair pair;
    if (!read_pem(task, SETTING_TLS_CERTIFICATE, &roots) ||
        !read_pem(task, SETTING_TLS_CLIENT_CERTIFICATE, &pair.cert_chain) ||
        !read_pem(task, SETTING_TLS_CLIENT_KEY, &pair.private_key) || !credentials_check_pair(task))
        return NULL;
    return grpc_ssl_credentials_create(roots, pair.cert_chain ? &pair : NULL, NULL, NULL);
}

/* Bazel takes all that follows "unix:" as the path, and gRPC as a URI. */
static const char *target_of_socket(struct arena *arena, const char *path) {
    const char *target = "unix:/";
    for (path += strspn(path, "/"); *path; path++)
        target = arena_format(arena, strchr("%?#", *path) ? "%s%%%02X" : "%s%c", target, *path);
    return target;
}

static const char *target_of(struct arena *arena, const char *address) {
    const char *host = strstr(address, "://"), *path = after_prefix(address, "unix:");
    if (path)
        return target_of_socket(arena, path);
    host = host ? host + strlen("://") : address;
    return arena_format(arena, "dns:///%.*s", (int)strcspn(host, "/"), host);
}

static grpc_arg number_argument(const char *name, int value) {
    return (grpc_arg){GRPC_ARG_INTEGER, (char *)name, {.integer = value}};
}

static grpc_channel *open_channel(struct task *task) {
    const char *address = task->settings->of[SETTING_REMOTE].text;
    const char *target = target_of(&task->arena, address);
    grpc_channel_credentials *credentials = matches_any(address, "grpc://* unix:*")
                                                ? grpc_insecure_credentials_create()
                                                : secure_credentials(task);
    if (!credentials)
        return NULL;
    /* It keeps a fast server from filling memory faster than the disk empties it. */
    grpc_resource_quota *quota = grpc_resource_quota_create("ccshim");
    grpc_resource_quota_resize(quota, MEMORY_QUOTA);
    grpc_arg arguments[] = {
        {GRPC_ARG_POINTER,
         GRPC_ARG_RESOURCE_QUOTA,
         {.pointer = {quota, grpc_resource_quota_arg_vtable()}}},
        number_argument(
            GRPC_ARG_ENABLE_HTTP_PROXY,
            !matches_any(target,
                         "unix:* dns:///127.* dns:///[::1]* dns:///localhost dns:///localhost:*")),
        number_argument(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, RECEIVE_LIMIT),
        number_argument(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, true),
        number_argument(GRPC_ARG_KEEPALIVE_TIME_MS, KEEPALIVE_MS),
        number_argument(GRPC_ARG_ENABLE_RETRIES, false),
        number_argument(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, true),
        number_argument(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, RECONNECT_MS),
        number_argument(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 4 * RECONNECT_MS),
    };
    grpc_channel *channel =
        grpc_channel_create(target, credentials, &(grpc_channel_args){COUNT(arguments), arguments});
    grpc_resource_quota_unref(quota);
    grpc_channel_credentials_release(credentials);
    return channel;
}

grpc_call *channel_call(struct task *task, unsigned lane, grpc_completion_queue *queue,
                        const char *method, gpr_timespec deadline) {
    pthread_mutex_lock(&lock);
    if (!lanes[lane])
        lanes[lane] = open_channel(task);
    grpc_call *call =
        lanes[lane]
            ? grpc_channel_create_call(lanes[lane], NULL, GRPC_PROPAGATE_DEFAULTS, queue,
                                       grpc_slice_from_static_string(method), NULL, deadline, NULL)
            : NULL;
    pthread_mutex_unlock(&lock);
    return call;
}

void channel_renew(void) {
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < COUNT(lanes); i++) {
        if (lanes[i])
            grpc_channel_destroy(lanes[i]);
        lanes[i] = NULL;
    }
    pthread_mutex_unlock(&lock);
}
