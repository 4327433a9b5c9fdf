/* S3 and its lookalikes: the names are keys in a bucket, and libcurl signs each request. */
#include "cache/agent/http/http.h"

#include "cache/agent/http/aws_session.h"
#include "cache/agent/http/requests.h"
#include "cache/util/paths.h"

/* Where the server says that the bucket is, if that is news; otherwise NULL. */
static const char *other_region(struct task *task, const struct destination *destination,
                                const struct exchange *refused) {
    const char *region =
        *refused->region ? refused->region : exchange_element(&task->arena, refused, "Region");
    return refused->status >= 300 && refused->status < 500 && aws_is_region(region) &&
                   strcmp(region, destination->s3.region) != 0
               ? region
               : NULL;
}

static bool aim(struct task *task, const struct exchange *refused,
                struct destination *destination) {
    struct arena *arena = &task->arena;
    const char *region = refused ? other_region(task, destination, refused) : NULL;
    struct credentials *credentials = &destination->credentials;
    struct aws_config config;
    bool renews = refused && !region;
    destination->is_renewed |= renews;
    if (region)
        aws_session_move(region);
    if (!aws_session_get(task, renews ? destination->s3.edition : 0, &config,
                         &destination->s3.edition))
        return false;
    destination->url = aws_bucket_url(arena, task->settings->of[SETTING_REMOTE].text,
                                      config.endpoint, config.region);
    /* No remote_header is sent. A project may set one, and the user's keys would sign it. */
    *credentials = (struct credentials){0};
    destination->authorities = config.ca_bundle;
    /* S3 tells only those who may list the bucket that a key does not exist. */
    destination->hides_absence = true;
    destination->s3.region = config.region;
    destination->s3.key_id = config.keys.id;
    destination->s3.secret = config.keys.secret;
    if (!config.keys.id)
        return true;
    /* Older ones sign every upload as if it were empty. */
    if (curl_version_info(CURLVERSION_NOW)->version_num < CURL_VERSION_BITS(7, 87, 0))
        return task_fail(task, FAULT_UNSUPPORTED, "signing for S3 needs libcurl 7.87 or later");
    strvec_push(arena, &credentials->secrets, config.keys.id);
    strvec_push(arena, &credentials->secrets, config.keys.secret);
    if (config.keys.token) {
        strvec_push(arena, &credentials->secrets, config.keys.token);
        strvec_push(arena, &credentials->names, "x-amz-security-token");
        strvec_push(arena, &credentials->values, config.keys.token);
    }
    return true;
}

static bool is_curable(struct task *task, const struct destination *destination,
                       const struct exchange *refused) {
    return other_region(task, destination, refused) ||
           (!destination->is_renewed &&
            matches_any(exchange_element(&task->arena, refused, "Code"),
                        "*Token* InvalidAccessKeyId SignatureDoesNotMatch"));
}

static bool transfer(struct task *task, struct transfer *transfers, size_t count) {
    return requests_run(task, &(struct dialect){aim, is_curable}, transfers, count);
}

const struct keyed_backend s3_backend = {
    {KEYED_METHODS, .start = exchanges_start, .reconnect = exchanges_reconnect},
    transfer,
    .reads_entries = false,
};
