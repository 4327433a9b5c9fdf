#include "cache/agent/http/aws_session.h"

#include "cache/agent/backend/credentials.h"
#include "cache/trace/stamp.h"
#include "cache/util/child.h"
#include "cache/util/clock.h"

#include <jansson.h>
#include <stdio.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t renewed = PTHREAD_COND_INITIALIZER;
static struct {
    struct arena arena;
    struct aws_config config;
    int64_t expires;
    uint64_t edition, files_stamp;
    bool is_coming;
    char region[64]; /* That the server has named, or "". */
} session;

void aws_session_move(const char *region) {
    pthread_mutex_lock(&lock);
    (void)snprintf(session.region, sizeof session.region, "%s", region);
    pthread_mutex_unlock(&lock);
}

static uint64_t stamp_files(struct arena *arena) {
    uint64_t sum = 0;
    struct stat status;
    for (int file = 0; file < AWS_FILE_COUNT; file++)
        sum += stat(aws_file_path(arena, file), &status) == 0 ? stamp_of(&status) : 0;
    return sum;
}

static const char *copy(struct arena *arena, const char *text) {
    return text && *text ? arena_string(arena, text) : NULL;
}

static const char *member(struct arena *arena, const json_t *object, const char *name) {
    return copy(arena, json_string_value(json_object_get(object, name)));
}

static void tick(void *task) {
    task_tick(task);
}

/* Neither its arguments nor anything that it prints is ever shown. */
static void run_process(struct task *task, struct arena *arena, struct aws_config *config,
                        const char **expiry) {
    struct child process = {(const char *const *)strvec_array(arena, config->process),
                            .has_own_group = true, .tick = tick, .context = task};
    struct buffer text = {.arena = arena};
    const char *problem = child_run(&process, &text);
    json_t *answer = problem ? NULL : json_loads(buffer_text(&text), 0, NULL);
    config->keys = (struct aws_keys){member(arena, answer, "AccessKeyId"),
                                     member(arena, answer, "SecretAccessKey"),
                                     member(arena, answer, "SessionToken")};
    *expiry = member(arena, answer, "Expiration");
    json_decref(answer);
    if (!problem && (!config->keys.id || !config->keys.secret))
        problem = "did not answer with AccessKeyId and SecretAccessKey in JSON";
    if (problem)
        config->problem =
            arena_format(arena, "the credential_process %s %s", config->process.items[0], problem);
}

/* Called with the lock held, which it lets go of meanwhile. */
static void renew(struct task *task, int64_t now, uint64_t files_stamp) {
    struct arena arena = {0};
    const char *expiry = NULL;
    session.is_coming = true;
    pthread_mutex_unlock(&lock);
    struct aws_config config =
        aws_config_read(&arena, task->settings->of[SETTING_AWS_CREDENTIALS].number);
    if (config.process.count && !config.problem)
        run_process(task, &arena, &config, &expiry);
    pthread_mutex_lock(&lock);
    arena_release(&session.arena);
    session.arena = arena;
    session.config = config;
    session.expires = config.problem ? 0 : credentials_expiry(expiry, now);
    session.files_stamp = files_stamp;
    session.edition++;
    session.is_coming = false;
    pthread_cond_broadcast(&renewed);
}

bool aws_session_get(struct task *task, uint64_t refused, struct aws_config *config,
                     uint64_t *edition) {
    struct arena *arena = &task->arena;
    const struct aws_config *kept = &session.config;
    int64_t now = clock_wall_ns() / NS_PER_SECOND;
    uint64_t files_stamp = stamp_files(arena);
    pthread_mutex_lock(&lock);
    if (!session.is_coming && (session.edition == refused || session.expires <= now ||
                               session.files_stamp != files_stamp))
        renew(task, now, files_stamp);
    while (session.is_coming)
        task_wait(task, &renewed, &lock);
    *config = (struct aws_config){
        {copy(arena, kept->keys.id), copy(arena, kept->keys.secret), copy(arena, kept->keys.token)},
        .region = copy(arena, *session.region ? session.region : kept->region),
        .endpoint = copy(arena, kept->endpoint),
        .ca_bundle = copy(arena, kept->ca_bundle)};
    *edition = session.edition;
    bool done = !kept->problem || task_fail(task, FAULT_CREDENTIALS, kept->problem);
    pthread_mutex_unlock(&lock);
    return done;
}
