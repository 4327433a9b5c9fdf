#include "cache/agent/backend/renewal.h"

#include "cache/util/child.h"
#include "cache/util/clock.h"

#include <time.h>

/* Of a grant with no expiry: Bazel's own limit. */
enum { LIFETIME_SECONDS = 30 * 60 };

/* When to renew, in seconds since 1970. */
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
static void renew(struct task *task, struct renewal *renewal, struct renewal_need need,
                  int64_t now) {
    struct grant grant = {0};
    renewal->is_coming = true;
    pthread_mutex_unlock(&renewal->lock);
    need.get(task, need.subject, &grant);
    pthread_mutex_lock(&renewal->lock);
    arena_release(&renewal->grant.arena);
    renewal->grant = grant;
    renewal->expires = grant.problem ? 0 : read_expiry(grant.expiry, now);
    renewal->stamp = need.stamp;
    renewal->edition++;
    renewal->is_coming = false;
    pthread_cond_broadcast(&renewal->renewed);
}

bool renewal_lock(struct task *task, struct renewal *renewal, struct renewal_need need) {
    int64_t now = clock_wall_ns() / NS_PER_SECOND;
    pthread_mutex_lock(&renewal->lock);
    uint64_t edition = renewal->edition;
    bool is_stale =
        edition == need.refused || renewal->expires <= now || renewal->stamp != need.stamp;
    if (is_stale && !renewal->is_coming)
        renew(task, renewal, need, now);
    while (is_stale && renewal->edition == edition)
        task_wait(task, &renewal->renewed, &renewal->lock);
    if (!renewal->grant.problem)
        return true;
    task_fail(task, FAULT_CREDENTIALS, renewal->grant.problem);
    pthread_mutex_unlock(&renewal->lock);
    return false;
}

static void tick(void *task) {
    task_tick(task);
}

const char *renewal_run(struct task *task, const char *const *argv, struct bytes input,
                        struct buffer *output) {
    struct child program = {argv, .has_own_group = true, .tick = tick, .context = task};
    program.input = input;
    return child_run(&program, output);
}
