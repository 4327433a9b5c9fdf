#include "cache/agent/backend/credentials.h"

#include "cache/util/child.h"
#include "cache/util/clock.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <time.h>

/* Of the credential helper's answer: Bazel's own limit. */
enum { LIFETIME_SECONDS = 30 * 60 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t answered = PTHREAD_COND_INITIALIZER;
static struct {
    struct arena arena;
    const char *lines, *problem;
    int64_t expires;
    uint64_t edition;
    bool is_coming;
} answer;

static void tick(void *task) {
    task_tick(task);
}

/* Runs a Bazel credential helper. `HELPER get` reads {"uri": ...} and writes
 * {"headers": {NAME: [VALUE]}}, perhaps with "expires". Nothing that it prints is ever shown.
 * This and read_headers return NULL, or what went wrong. */
static const char *run(struct task *task, const char *uri, struct buffer *text) {
    const struct setting *of = task->settings->of;
    json_t *request = json_pack("{ss}", "uri", uri);
    char *line = json_dumps(request, 0);
    struct child helper = {(const char *[]){of[SETTING_CREDENTIAL_HELPER].text, "get", NULL},
                           .has_own_group = true, .tick = tick, .context = task};
    helper.input = bytes_of(arena_concat(&task->arena, line ? line : "", "\n"));
    free(line);
    json_decref(request);
    return child_run(&helper, text);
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

int64_t credentials_expiry(const char *text, int64_t now) {
    enum { MARGIN_SECONDS = 5 };
    struct tm time = {0}, zone = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &time) : NULL;
    if (!rest)
        return now + LIFETIME_SECONDS;
    rest += strspn(rest, ".0123456789");
    int offset =
        *rest && strptime(rest + 1, "%H:%M", &zone) ? 3600 * zone.tm_hour + 60 * zone.tm_min : 0;
    int64_t expires = timegm(&time) + (*rest == '-' ? offset : -offset) - MARGIN_SECONDS;
    return expires > now ? expires : now + 1;
}

/* Called with the lock held, which it lets go of meanwhile. */
static void ask(struct task *task, const char *uri, int64_t now) {
    struct buffer text = {.arena = &task->arena}, lines = text;
    answer.is_coming = true;
    pthread_mutex_unlock(&lock);
    const char *problem = run(task, uri, &text);
    json_t *reply = problem ? NULL : json_loads(buffer_text(&text), 0, NULL);
    if (!problem)
        problem = json_is_object(reply) ? read_headers(json_object_get(reply, "headers"), &lines)
                                        : "did not answer with a JSON object";
    pthread_mutex_lock(&lock);
    arena_release(&answer.arena);
    answer.lines = arena_string(&answer.arena, buffer_text(&lines));
    answer.problem = problem ? arena_string(&answer.arena, problem) : NULL;
    answer.expires =
        problem ? 0 : credentials_expiry(json_string_value(json_object_get(reply, "expires")), now);
    answer.edition++;
    answer.is_coming = false;
    pthread_cond_broadcast(&answered);
    json_decref(reply);
}

/* `*lines` are NAME=VALUE. The answer is reused until it expires or is the edition `refused`. */
static bool helper_headers(struct task *task, const char *uri, uint64_t refused, const char **lines,
                           uint64_t *edition) {
    int64_t now = clock_wall_ns() / NS_PER_SECOND;
    pthread_mutex_lock(&lock);
    if (!answer.is_coming && (answer.edition == refused || answer.expires <= now))
        ask(task, uri, now);
    while (answer.is_coming)
        task_wait(task, &answered, &lock);
    *lines = arena_string(&task->arena, answer.lines);
    *edition = answer.edition;
    bool done =
        !answer.problem ||
        task_fail(task, FAULT_CREDENTIALS,
                  arena_format(&task->arena, "the credential helper %s %s",
                               task->settings->of[SETTING_CREDENTIAL_HELPER].text, answer.problem));
    pthread_mutex_unlock(&lock);
    return done;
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
    const struct setting *of = task->settings->of;
    const char *from_helper = "";
    *credentials = (struct credentials){0};
    if (*of[SETTING_CREDENTIAL_HELPER].text &&
        !helper_headers(task, uri, refused, &from_helper, &credentials->edition))
        return false;
    add_lines(&task->arena, credentials, of[SETTING_REMOTE_HEADER].text);
    add_lines(&task->arena, credentials, from_helper);
    return true;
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
