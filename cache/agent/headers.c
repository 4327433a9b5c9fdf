#include "cache/agent/headers.h"

#include "cache/agent/helper.h"
#include "cache/agent/messages.h"
#include "cache/util/version.h"

#include <ctype.h>
#include <openssl/rand.h>

static const char *invocation;

const char *random_uuid(struct arena *arena) {
    struct cas_digest random = {.size = 0};
    RAND_bytes(random.hash, SHA256_SIZE);
    const char *hex = cas_digest_hex(arena, random);
    return arena_format(arena, "%.8s-%.4s-4%.3s-a%.3s-%.12s", hex, hex + 8, hex + 12, hex + 16,
                        hex + 20);
}

static void name_invocation(void) {
    static struct arena lasting;
    invocation = random_uuid(&lasting);
}

static void add(struct arena *arena, struct headers *headers, const char *name,
                struct bytes value) {
    grpc_metadata *header = ARENA_PUSH(arena, headers->items, headers->count);
    header->key = grpc_slice_from_static_string(name);
    header->value = grpc_slice_from_static_buffer(value.data, value.size);
}

static void add_request_metadata(struct task *task, struct headers *headers) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct arena *arena = &task->arena;
    V2(RequestMetadata) *metadata = proto_new(arena, V2_TYPE(request_metadata));
    pthread_once(&once, name_invocation);
    metadata->tool_details = proto_new(arena, V2_TYPE(tool_details));
    metadata->tool_details->tool_name = "ccshim";
    metadata->tool_details->tool_version = CCSHIM_VERSION;
    metadata->tool_invocation_id = (char *)invocation;
    metadata->action_id = (char *)task->action_id;
    metadata->action_mnemonic = "CppCompile";
    add(arena, headers, "build.bazel.remote.execution.v2.requestmetadata-bin",
        proto_pack(arena, metadata));
}

/* `lines` are NAME=VALUE. */
static bool add_lines(struct task *task, struct headers *headers, const char *lines) {
    struct arena *arena = &task->arena;
    struct strvec pairs = strvec_split(arena, lines, '\n');
    for (size_t i = 0; i < pairs.count; i++) {
        const char *equals = strchr(pairs.items[i], '=');
        if (!equals)
            continue;
        char *name = arena_copy(arena, pairs.items[i], (size_t)(equals - pairs.items[i]));
        for (char *c = name; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        add(arena, headers, name, bytes_of(equals + 1));
        const grpc_metadata *added = &headers->items[headers->count - 1];
        if (!grpc_header_key_is_legal(added->key) || *name == ':' ||
            !grpc_header_nonbin_value_is_legal(added->value))
            return task_fail(task, GRPC_STATUS_UNAUTHENTICATED,
                             "a header has a character that gRPC does not allow");
        /* In "Bearer TOKEN", either may be quoted alone. */
        strvec_extend(arena, &headers->secrets, strvec_split(arena, equals + 1, ' '));
    }
    return true;
}

bool headers_make(struct task *task, uint64_t refused, struct headers *headers) {
    const struct setting *of = task->settings->of;
    const char *from_helper = "";
    *headers = (struct headers){0};
    add_request_metadata(task, headers);
    return (!*of[SETTING_CREDENTIAL_HELPER].text ||
            helper_headers(task, refused, &from_helper, &headers->edition)) &&
           add_lines(task, headers, of[SETTING_REMOTE_HEADER].text) &&
           add_lines(task, headers, from_helper);
}

const char *headers_scrub(struct arena *arena, const struct headers *headers, struct bytes text) {
    enum { LINE_LIMIT = 300, SHORTEST_SECRET = 3 };
    struct buffer line = {.arena = arena};
    for (size_t at = 0; at < text.size && line.size < LINE_LIMIT;) {
        size_t hidden = 0;
        for (size_t i = 0; i < headers->secrets.count; i++) {
            struct bytes secret = bytes_of(headers->secrets.items[i]);
            if (secret.size >= SHORTEST_SECRET && secret.size > hidden &&
                secret.size <= text.size - at && !memcmp(text.data + at, secret.data, secret.size))
                hidden = secret.size;
        }
        if (hidden)
            buffer_add_text(&line, "<hidden>");
        else
            buffer_add_char(&line, isprint((unsigned char)text.data[at]) ? text.data[at] : ' ');
        at += hidden ? hidden : 1;
    }
    return buffer_text(&line);
}
