#include "cache/agent/http/aws_session.h"

#include "cache/agent/backend/renewal.h"
#include "cache/trace/stamp.h"

#include <jansson.h>
#include <stdio.h>

/* Its value is a struct aws_config. */
static struct renewal session = RENEWAL_INITIALIZER;
/* The one that the server has named, or "". The session's lock guards it. */
static char known_region[64];

void aws_session_move(const char *region) {
    pthread_mutex_lock(&session.lock);
    (void)snprintf(known_region, sizeof known_region, "%s", region);
    pthread_mutex_unlock(&session.lock);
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

/* Neither its arguments nor anything that it prints is ever shown. */
static void run_process(struct task *task, struct arena *arena, struct aws_config *config,
                        const char **expiry) {
    struct buffer text = {.arena = arena};
    const char *problem = renewal_run(
        task, (const char *const *)strvec_array(arena, config->process), bytes_of(""), &text);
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

static void read_config(struct task *task, const char *subject, struct grant *grant) {
    struct aws_config *config = ARENA_NEW(&grant->arena, struct aws_config, 1);
    (void)subject;
    *config = aws_config_read(&grant->arena, task->settings->of[SETTING_AWS_CREDENTIALS].number);
    if (config->process.count && !config->problem)
        run_process(task, &grant->arena, config, &grant->expiry);
    grant->value = config;
    grant->problem = config->problem;
}

bool aws_session_get(struct task *task, uint64_t refused, struct aws_config *config,
                     uint64_t *edition) {
    struct arena *arena = &task->arena;
    struct renewal_need need = {read_config, .refused = refused, .stamp = stamp_files(arena)};
    if (!renewal_lock(task, &session, need))
        return false;
    const struct aws_config *kept = session.grant.value;
    *config = (struct aws_config){
        {copy(arena, kept->keys.id), copy(arena, kept->keys.secret), copy(arena, kept->keys.token)},
        .region = copy(arena, *known_region ? known_region : kept->region),
        .endpoint = copy(arena, kept->endpoint),
        .ca_bundle = copy(arena, kept->ca_bundle)};
    *edition = session.edition;
    pthread_mutex_unlock(&session.lock);
    return true;
}
