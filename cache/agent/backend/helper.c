#include "cache/agent/backend/helper.h"

#include "cache/util/clock.h"
#include "cache/util/files.h"

#include <errno.h>
#include <jansson.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

extern char **environ;

/* Bazel's own limits. */
enum { HELPER_TIMEOUT_MS = 10000, LIFETIME_SECONDS = 30 * 60, ANSWER_LIMIT = 1 << 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t answered = PTHREAD_COND_INITIALIZER;
static struct {
    struct arena arena;
    const char *lines, *problem;
    int64_t expires;
    uint64_t edition;
    bool is_coming;
} answer;

/* Returns 0 or an errno. */
static int start(struct task *task, int output, pid_t *child) {
    const struct setting *of = task->settings->of;
    char *const argv[] = {(char *)of[SETTING_CREDENTIAL_HELPER].text, "get", NULL};
    json_t *request = json_pack("{ss}", "uri", of[SETTING_REMOTE].text);
    int input = create_scratch(&task->arena), error = EIO;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    if (input >= 0 && json_dumpfd(request, input, 0) == 0 && write_all(input, "\n", 1) &&
        lseek(input, 0, SEEK_SET) == 0)
        error = posix_spawnp(child, argv[0], &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    json_decref(request);
    close_fd(&input);
    return error;
}

/* These three return NULL, or what went wrong. */
static const char *collect(struct task *task, pid_t child, int output, struct buffer *text) {
    enum { PIECE_SIZE = 4096, EXIT_POLL_MS = 5 };
    int status = 0;
    bool ended = false;
    for (uint64_t deadline = clock_steady_ms() + HELPER_TIMEOUT_MS;
         clock_steady_ms() < deadline && text->size < ANSWER_LIMIT;) {
        ssize_t size = 0;
        if (poll(&(struct pollfd){output, POLLIN, 0}, 1, ended ? 0 : EXIT_POLL_MS) > 0 &&
            (size = read(output, buffer_reserve(text, PIECE_SIZE), PIECE_SIZE)) <= 0)
            output = -1;
        if (size > 0)
            text->size += (size_t)size;
        else if (ended)
            return status ? "failed" : NULL;
        else
            ended = waitpid(child, &status, WNOHANG) == child;
        task_tick(task);
    }
    if (!ended) {
        kill(-child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    return "did not finish within 10 s";
}

static const char *run(struct task *task, struct buffer *text) {
    int ends[2];
    pid_t child = 0;
    if (!make_pipe(ends))
        return strerror(errno);
    int error = start(task, ends[1], &child);
    close_fd(&ends[1]);
    const char *problem = error ? arena_concat(&task->arena, "could not be run: ", strerror(error))
                                : collect(task, child, ends[0], text);
    close_fd(&ends[0]);
    return problem;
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
            buffer_add_text(lines, arena_format(lines->arena, "%s=%s\n", name, value));
        }
    }
    return NULL;
}

/* `text` is a time as in RFC 3339, or NULL. */
static int64_t read_expiry(const char *text, int64_t now) {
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
static void ask(struct task *task, int64_t now) {
    struct buffer text = {.arena = &task->arena}, lines = text;
    answer.is_coming = true;
    pthread_mutex_unlock(&lock);
    const char *problem = run(task, &text);
    json_t *reply = problem ? NULL : json_loads(buffer_text(&text), 0, NULL);
    if (!problem)
        problem = json_is_object(reply) ? read_headers(json_object_get(reply, "headers"), &lines)
                                        : "did not answer with a JSON object";
    pthread_mutex_lock(&lock);
    arena_release(&answer.arena);
    answer.lines = arena_string(&answer.arena, buffer_text(&lines));
    answer.problem = problem ? arena_string(&answer.arena, problem) : NULL;
    answer.expires =
        problem ? 0 : read_expiry(json_string_value(json_object_get(reply, "expires")), now);
    answer.edition++;
    answer.is_coming = false;
    pthread_cond_broadcast(&answered);
    json_decref(reply);
}

bool helper_headers(struct task *task, uint64_t refused, const char **lines, uint64_t *edition) {
    int64_t now = clock_wall_ns() / NS_PER_SECOND;
    pthread_mutex_lock(&lock);
    if (!answer.is_coming && (answer.edition == refused || answer.expires <= now))
        ask(task, now);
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
