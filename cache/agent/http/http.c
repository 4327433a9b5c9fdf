/* Bazel's HTTP cache protocol: GET and PUT, under the address in `remote`. */
#include "cache/agent/http/http.h"

#include "cache/agent/http/requests.h"
#include "cache/config/address.h"

static bool aim(struct task *task, const struct exchange *refused,
                struct destination *destination) {
    struct credentials *credentials = &destination->credentials;
    destination->url = address_canonical(&task->arena, task->settings->of[SETTING_REMOTE].text);
    destination->is_renewed = refused;
    if (!credentials_get(task, destination->url, refused ? credentials->edition : 0, credentials))
        return false;
    /* The address may be that of a public bucket. */
    destination->hides_absence = !credentials->names.count;
    return true;
}

static bool is_curable(struct task *task, const struct destination *destination,
                       const struct exchange *refused) {
    (void)task;
    return destination->credentials.edition && !destination->is_renewed &&
           (refused->status == 401 || refused->status == 403);
}

static bool transfer(struct task *task, struct transfer *transfers, size_t count) {
    return requests_run(task, &(struct dialect){aim, is_curable}, transfers, count);
}

const struct keyed_backend http_backend = {
    {KEYED_METHODS, .start = exchanges_start, .reconnect = exchanges_reconnect},
    transfer,
    .reads_entries = true,
};
