#include "cache/agent/http/exchange.h"

#include "cache/agent/http/tls.h"
#include "cache/util/paths.h"
#include "cache/util/version.h"

#include <stdio.h>
#include <strings.h>

enum {
    MOST_IDLE_POOLS = 64,
    CONNECTIONS_PER_POOL = 8,
    CONTINUE_WAIT_MS = 100,
    ERROR_BODY_LIMIT = 64 << 10,
    RECEIVE_BUFFER_SIZE = 128 << 10,
};

/* Each multi handle is a pool of connections, for one task at a time. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CURLM *idle[MOST_IDLE_POOLS];
static size_t idle_count;

struct call {
    struct exchange *exchange;
    struct pace *pace;
    CURL *handle;
    struct curl_slist *headers;
    uint64_t sent, error_size;
    bool is_cut_short; /* By us, having heard enough. */
    char detail[CURL_ERROR_SIZE];
};

void exchanges_start(void) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

static CURLM *take_idle_pool(void) {
    pthread_mutex_lock(&lock);
    CURLM *pool = idle_count ? idle[--idle_count] : NULL;
    pthread_mutex_unlock(&lock);
    return pool;
}

void exchanges_reconnect(void) {
    for (CURLM *pool; (pool = take_idle_pool());)
        curl_multi_cleanup(pool);
}

static CURLM *take_pool(void) {
    CURLM *pool = take_idle_pool();
    if (!pool && (pool = curl_multi_init())) {
        curl_multi_setopt(pool, CURLMOPT_MAX_HOST_CONNECTIONS, (long)CONNECTIONS_PER_POOL);
        curl_multi_setopt(pool, CURLMOPT_MAXCONNECTS, (long)CONNECTIONS_PER_POOL);
    }
    return pool;
}

static void return_pool(CURLM *pool) {
    pthread_mutex_lock(&lock);
    bool fits = idle_count < MOST_IDLE_POOLS;
    if (fits)
        idle[idle_count++] = pool;
    pthread_mutex_unlock(&lock);
    if (!fits)
        curl_multi_cleanup(pool);
}

static long status_of(const struct call *call) {
    long status = 0;
    curl_easy_getinfo(call->handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t take_header(char *line, size_t unit, size_t size, void *context) {
    static const char name[] = "x-amz-bucket-region:";
    struct call *call = context;
    struct exchange *exchange = call->exchange;
    char *value = line + strlen(name);
    pace_note(call->pace, 0);
    if (size > strlen(name) && !strncasecmp(line, name, strlen(name))) {
        while (value < line + size && *value == ' ')
            value++;
        (void)snprintf(exchange->region, sizeof exchange->region, "%.*s",
                       (int)(line + size - value), value);
        exchange->region[strcspn(exchange->region, " \r\n")] = '\0';
    }
    return unit * size;
}

static size_t take_body(char *data, size_t unit, size_t size, void *context) {
    struct call *call = context;
    struct exchange *exchange = call->exchange;
    pace_note(call->pace, exchange->transfer->upload ? 0 : size);
    if (!exchange->transfer->upload && status_of(call) == 200) {
        call->is_cut_short = !transfer_add(exchange->transfer, (struct bytes){data, size});
    } else {
        size_t kept = strlen(exchange->body), room = sizeof exchange->body - 1 - kept;
        (void)snprintf(exchange->body + kept, room + 1, "%.*s", (int)(size < room ? size : room),
                       data);
        /* Reading it to its end keeps the connection fit for use. */
        call->is_cut_short = (call->error_size += size) > ERROR_BODY_LIMIT;
    }
    return call->is_cut_short ? 0 : unit * size;
}

static size_t give_body(char *into, size_t unit, size_t room, void *context) {
    struct call *call = context;
    const struct cas_blob *blob = call->exchange->transfer->upload;
    uint64_t left = blob->digest.size - call->sent;
    size_t size = left < unit * room ? left : unit * room;
    if (!cas_blob_read(blob, call->sent, into, size))
        return CURL_READFUNC_ABORT;
    call->sent += size;
    pace_note(call->pace, size);
    return size;
}

/* libcurl starts over by itself when a connection that it had kept turns out to be closed. */
static int rewind_body(void *context, curl_off_t offset, int origin) {
    ((struct call *)context)->sent = 0;
    return !offset && origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

static void add_header(struct arena *arena, struct call *call, const char *name,
                       const char *value) {
    /* To libcurl, "NAME:" would mean to send no such header. */
    struct curl_slist *longer =
        curl_slist_append(call->headers, *value ? arena_format(arena, "%s: %s", name, value)
                                                : arena_concat(arena, name, ";"));
    call->headers = longer ? longer : call->headers;
}

/* libcurl cannot hash a payload that it streams, and signs the hash in this header instead. */
static void sign(struct arena *arena, const struct destination *destination, struct call *call) {
    const struct cas_blob *upload = call->exchange->transfer->upload;
    add_header(arena, call, "x-amz-content-sha256",
               cas_digest_hex(arena, upload ? upload->digest : cas_digest_of(bytes_of(""))));
    curl_easy_setopt(call->handle, CURLOPT_AWS_SIGV4,
                     arena_format(arena, "aws:amz:%s:s3", destination->s3.region));
    curl_easy_setopt(call->handle, CURLOPT_USERNAME, destination->s3.key_id);
    curl_easy_setopt(call->handle, CURLOPT_PASSWORD, destination->s3.secret);
}

static bool is_on_loopback(const char *url) {
    const char *host = strstr(url, "://") + strlen("://");
    return matches_any(host, "localhost localhost:* localhost/* [::1]*") ||
           (after_prefix(host, "127.") && strchr(":/", host[strspn(host, "0123456789.")]));
}

static void prepare(struct task *task, const struct destination *destination, struct call *call) {
    struct arena *arena = &task->arena;
    struct transfer *transfer = call->exchange->transfer;
    const struct credentials *credentials = &destination->credentials;
    CURL *handle = call->handle;
    curl_easy_setopt(handle, CURLOPT_URL,
                     arena_format(arena, "%s/%s", destination->url, transfer->name));
    curl_easy_setopt(handle, CURLOPT_PRIVATE, call);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, call->detail);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "ccshim/" CCSHIM_VERSION);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Otherwise giving up on a request would wait for a name server that hangs. */
    curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L);
#endif
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, call);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, call);
    if (is_on_loopback(destination->url))
        curl_easy_setopt(handle, CURLOPT_PROXY, "");
    if (transfer->upload) {
        curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(handle, CURLOPT_INFILESIZE_LARGE,
                         (curl_off_t)transfer->upload->digest.size);
        curl_easy_setopt(handle, CURLOPT_READFUNCTION, give_body);
        curl_easy_setopt(handle, CURLOPT_READDATA, call);
        curl_easy_setopt(handle, CURLOPT_SEEKFUNCTION, rewind_body);
        curl_easy_setopt(handle, CURLOPT_SEEKDATA, call);
        curl_easy_setopt(handle, CURLOPT_EXPECT_100_TIMEOUT_MS, (long)CONTINUE_WAIT_MS);
        add_header(arena, call, "content-type", "application/octet-stream");
    } else {
        if (transfer->sink.blob)
            curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER_SIZE);
        transfer_begin(transfer);
    }
    for (size_t i = 0; i < credentials->names.count; i++)
        add_header(arena, call, credentials->names.items[i], credentials->values.items[i]);
    if (destination->s3.key_id)
        sign(arena, destination, call);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, call->headers);
    if (after_prefix(destination->url, "https:")) {
        curl_easy_setopt(handle, CURLOPT_PIPEWAIT, 1L);
        tls_apply(task, destination->authorities, handle);
    }
}

/* libcurl's own details may quote the address of a proxy, with its password. */
static const char *describe(struct task *task, const struct destination *destination,
                            const struct call *call, CURLcode code) {
    long error = 0;
    curl_easy_getinfo(call->handle, CURLINFO_OS_ERRNO, &error);
    if (tls_is_cause(code, call->detail))
        return credentials_scrub(&task->arena, &destination->credentials, bytes_of(call->detail));
    return arena_format(&task->arena, "%s%s%s", curl_easy_strerror(code), error ? ": " : "",
                        error ? strerror((int)error) : "");
}

/* Returns how many have ended since it was last called. */
static size_t collect(struct task *task, const struct destination *destination, CURLM *pool) {
    size_t ended = 0;
    for (const CURLMsg *message; (message = curl_multi_info_read(pool, &(int){0})); ended++) {
        char *context = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &context);
        struct call *call = (struct call *)context;
        struct exchange *exchange = call->exchange;
        long status = status_of(call);
        /* A server that refuses an upload may close the connection in the middle of it. */
        bool is_answered = !message->data.result || call->is_cut_short || status >= 300;
        exchange->status = is_answered ? status : 0;
        exchange->code = message->data.result;
        exchange->cause = describe(task, destination, call, exchange->code);
    }
    return ended;
}

static bool check_headers(struct task *task, const struct credentials *credentials) {
    static const char in_names[] = "abcdefghijklmnopqrstuvwxyz0123456789-_.";
    for (size_t i = 0; i < credentials->names.count; i++) {
        const char *name = credentials->names.items[i];
        if (!*name || name[strspn(name, in_names)] || strpbrk(credentials->values.items[i], "\r\n"))
            return task_fail(task, FAULT_CREDENTIALS,
                             "a header has a character that HTTP does not allow");
        /* A front server would pass the request on to that host, with the credentials. */
        if (matches_any(name, "host x-forwarded-host"))
            return task_fail(task, FAULT_CREDENTIALS, "a header may not name another host");
    }
    return true;
}

bool exchanges_run(struct task *task, const struct destination *destination,
                   struct exchange *exchanges, size_t count, struct pace pace) {
    if (!check_headers(task, &destination->credentials))
        return false;
    if (after_prefix(destination->url, "https:") && !tls_check(task, destination->authorities))
        return false;
    struct call *calls = ARENA_NEW(&task->arena, struct call, count);
    CURLM *pool = take_pool();
    bool sound = pool;
    for (size_t i = 0; sound && i < count; i++) {
        exchanges[i] = (struct exchange){exchanges[i].transfer, .code = CURLE_OPERATION_TIMEDOUT,
                                         .cause = "the server did not answer in time"};
        calls[i] = (struct call){&exchanges[i], &pace, .handle = curl_easy_init()};
        if ((sound = calls[i].handle))
            prepare(task, destination, &calls[i]);
        sound = sound && curl_multi_add_handle(pool, calls[i].handle) == CURLM_OK;
        traffic.calls++;
    }
    for (size_t left = count; sound;) {
        sound = curl_multi_perform(pool, &(int){0}) == CURLM_OK;
        left -= collect(task, destination, pool);
        if (!left || !task_tick(task) || pace_has_stalled(&pace, task))
            break;
        curl_multi_poll(pool, NULL, 0, HEARTBEAT_MS / 2, NULL);
    }
    for (size_t i = 0; i < count && calls[i].handle; i++) {
        curl_multi_remove_handle(pool, calls[i].handle);
        curl_easy_cleanup(calls[i].handle);
        curl_slist_free_all(calls[i].headers);
    }
    if (pool)
        return_pool(pool);
    return sound ? !task->abandoned : task_fail(task, FAULT_OTHER, "libcurl is out of memory");
}

const char *exchange_element(struct arena *arena, const struct exchange *exchange,
                             const char *name) {
    const char *tag = arena_format(arena, "<%s>", name), *at = strstr(exchange->body, tag);
    return at ? arena_copy(arena, at + strlen(tag), strcspn(at + strlen(tag), "<")) : "";
}
