#include "cache/agent/backend/credentials.h"

#include "cache/agent/backend/renewal.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>

/* Runs a Bazel credential helper. `HELPER get` reads {"uri": ...} and writes
 * {"headers": {NAME: [VALUE]}}, perhaps with "expires". Nothing that it prints is ever shown.
 * This and read_headers return NULL, or what went wrong. */
static const char *run(struct task *task, const char *uri, struct buffer *text) {
    const char *argv[] = {task->settings->of[SETTING_CREDENTIAL_HELPER].text, "get", NULL};
    json_t *request = json_pack("{ss}", "uri", uri);
    char *line = json_dumps(request, 0);
    struct bytes input = bytes_of(arena_concat(&task->arena, line ? line : "", "\n"));
    free(line);
    json_decref(request);
    return renewal_run(task, argv, input, text);
}

static const char *read_headers(json_t *headers, struct buffer *lines) {
    static const char malformed[] = "gave headers that are not lists of strings";
    const char *name;
    json_t *values;
    if (headers && !json_is_object(headers))
        return malformed;
    json_object_foreach(headers, name, values) {
        if (!json_is_array(values))
            return malformed;
        for (size_t i = 0; i < json_array_size(values); i++) {
            const char *value = json_string_value(json_array_get(values, i));
            if (!value || strchr(value, '\n') || strpbrk(name, "=\n"))
                return malformed;
            buffer_format(lines, "%s=%s\n", name, value);
        }
    }
    return NULL;
}

/* The grant's value is lines of NAME=VALUE. */
static void ask(struct task *task, const char *uri, struct grant *grant) {
    struct arena *arena = &grant->arena;
    struct buffer text = {.arena = arena}, lines = text;
    const char *problem = run(task, uri, &text);
    json_t *reply = problem ? NULL : json_loads(buffer_text(&text), 0, NULL);
    const char *expiry = json_string_value(json_object_get(reply, "expires"));
    if (!problem)
        problem = json_is_object(reply) ? read_headers(json_object_get(reply, "headers"), &lines)
                                        : "did not answer with a JSON object";
    if (problem)
        grant->problem = arena_format(arena, "the credential helper %s %s",
                                      task->settings->of[SETTING_CREDENTIAL_HELPER].text, problem);
    grant->value = buffer_text(&lines);
    grant->expiry = expiry ? arena_string(arena, expiry) : NULL;
    json_decref(reply);
}

/* `lines` are NAME=VALUE. */
static void add_lines(struct arena *arena, struct credentials *credentials, const char *lines) {
    struct strvec pairs = strvec_split(arena, lines, '\n');
    for (size_t i = 0; i < pairs.count; i++) {
        const char *equals = strchr(pairs.items[i], '=');
        if (!equals)
            continue;
        char *name = arena_copy(arena, pairs.items[i], (size_t)(equals - pairs.items[i]));
        for (char *c = name; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        strvec_push(arena, &credentials->names, name);
        strvec_push(arena, &credentials->values, equals + 1);
        /* In "Bearer TOKEN", either may be quoted alone. */
        strvec_extend(arena, &credentials->secrets, strvec_split(arena, equals + 1, ' '));
    }
}

bool credentials_get(struct task *task, const char *uri, uint64_t refused,
                     struct credentials *credentials) {
    static struct renewal answer = RENEWAL_INITIALIZER;
    const struct setting *of = task->settings->of;
    *credentials = (struct credentials){0};
    add_lines(&task->arena, credentials, of[SETTING_REMOTE_HEADER].text);
    if (!*of[SETTING_CREDENTIAL_HELPER].text)
        return true;
    if (!renewal_lock(task, &answer, (struct renewal_need){ask, uri, .refused = refused}))
        return false;
    add_lines(&task->arena, credentials, arena_string(&task->arena, answer.grant.value));
    credentials->edition = answer.edition;
    pthread_mutex_unlock(&answer.lock);
    return true;
}

bool credentials_check_pair(struct task *task) {
    const struct setting *of = task->settings->of;
    return !*of[SETTING_TLS_CLIENT_CERTIFICATE].text == !*of[SETTING_TLS_CLIENT_KEY].text ||
           task_fail(task, FAULT_CREDENTIALS,
                     "tls_client_certificate and tls_client_key must be set together");
}

const char *credentials_scrub(struct arena *arena, const struct credentials *credentials,
                              struct bytes text) {
    enum { LINE_LIMIT = 300, SHORTEST_SECRET = 3 };
    struct buffer line = {.arena = arena};
    for (size_t at = 0; at < text.size && line.size < LINE_LIMIT;) {
        size_t hidden = 0;
        for (size_t i = 0; i < credentials->secrets.count; i++) {
            struct bytes secret = bytes_of(credentials->secrets.items[i]);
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
