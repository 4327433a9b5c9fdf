#include "wrapper/mend/notice.h"

#include "cache/util/clock.h"
#include "wrapper/governor/reservations.h"
#include "wrapper/print/message.h"
#include "wrapper/step/caller.h"

#include <sys/file.h>
#include <unistd.h>

/* Parallel jobs must not each find that nothing has been said. */
static void lock_briefly(int fd) {
    enum { TRIES = 200, PAUSE_US = 1000 };
    for (int i = 0; i < TRIES && flock(fd, LOCK_EX | LOCK_NB) != 0; i++)
        clock_sleep_us(PAUSE_US);
}

/* With `each_job`, a caller that is no build tool hears it again for each job that it starts. */
static struct bytes key_for(const struct step *step, const char *subject, bool each_job) {
    const struct caller *caller = caller_find();
    struct buffer key = {.arena = step->arena};
    put_string(&key, subject);
    put_string(&key, step->settings->of[SETTING_DIR].text);
    put_number(&key, (uint64_t)caller->outermost.pid);
    put_number(&key, caller->outermost.started);
    if (!caller->is_build_tool && caller->nearest.pid && (each_job || caller->nearest.has_terminal))
        put_number(&key, (uint64_t)getpgrp());
    return buffer_bytes(&key);
}

static bool is_recent(struct memo *memo, struct bytes key, uint64_t now_ms, uint64_t *then_ms) {
    enum { LONG_PAUSE_MS = 60 * 1000 };
    return memo_get(memo, MEMO_NOTICE, key, then_ms, sizeof *then_ms) &&
           (caller_find()->is_build_tool || *then_ms + LONG_PAUSE_MS > now_ms);
}

/* The record lies outside the cache where it can, since that may be read-only. */
static bool is_news(const struct step *step, struct bytes key) {
    enum { REFRESH_MS = 1000 };
    const char *path;
    struct folder smallest = {0};
    struct memo shared = {.folder = &smallest,
                          .fd = reservations_open_shared(step->arena, "notices-v1", &path),
                          .opened = true};
    struct memo *memo = shared.fd >= 0 ? &shared : &step->store->memo;
    uint64_t now_ms = (uint64_t)(clock_wall_ns() / NS_PER_MS), then_ms = 0;
    bool known = is_recent(memo, key, now_ms, &then_ms);
    if (!known && shared.fd >= 0) {
        lock_briefly(shared.fd);
        known = is_recent(memo, key, now_ms, &then_ms);
    }
    if (!known || then_ms + REFRESH_MS < now_ms)
        memo_put(memo, MEMO_NOTICE, key, &now_ms, sizeof now_ms);
    memo_release(&shared);
    return !known;
}

void notice_warning(const struct step *step, const char *warning) {
    if (is_news(step, key_for(step, warning, true)))
        say(step->arena, "warning: %s", warning);
}

void notice_drops(const struct step *step, const struct mending *mending) {
    struct arena *arena = step->arena;
    struct strvec fresh = {0};
    for (size_t i = 0; i < mending->drop_count; i++) {
        const struct drop *drop = &mending->drops[i];
        const char *subject = arena_format(arena, "%s %s", drop->rule->name, drop->pattern);
        if (is_news(step, key_for(step, subject, false)))
            strvec_push(arena, &fresh, drop->spelling);
        if (!fresh.count || (i + 1 < mending->drop_count && drop[1].rule == drop->rule))
            continue;
        const char *why = rule_text(arena, drop->rule, KEY_WHY);
        say(arena, "rule %s dropped %s%s%s", drop->rule->name, strvec_join(arena, fresh, ' '),
            *why ? ": " : "", why);
        fresh = (struct strvec){0};
    }
}
