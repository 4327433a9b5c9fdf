/* Looks up and publishes a step's results in the remote cache, through the agent. A failure is
 * never worse than a miss, and is noted in `trouble`.
 *
 * Under a result's key (selector.h) are its files, and a record:
 *
 *   record = version key trace roots targets style ignores_unused_macros
 *            absent_paths absent_libraries
 *
 * A server may keep a broken result and refuse to overwrite it. So each key has a few GENERATIONS:
 * a machine that finds one broken asks for the next, and writes to the first that is free. */
#pragma once

#include "cache/ipc/client.h"
#include "cache/store/journal.h"
#include "cache/util/table.h"
#include "wrapper/remote_cache/slot.h"
#include "wrapper/result/save.h"

/* What the remote's results for a step's key depend on besides files, for `why`. */
struct remote_near_misses {
    size_t count;
    unsigned context; /* As in struct constraints, for all of them together. */
    bool has_pinned_root;
};

/* One for a call, however many attempts it takes. */
struct remote {
    struct client client;
    const char *trouble; /* The first, or NULL. */
    enum trouble_kind trouble_kind;
    struct table generations;              /* By a result's key: the number of broken ones. */
    struct remote_near_misses near_misses; /* Of the latest lookup. */
    struct slot_peaks peaks;               /* The same. */
};

/* NULL if no remote is set. It does not connect yet. */
struct remote *remote_new(const struct step *step, const char *self);
/* Always returns false. NULL stands for the client's trouble. */
bool remote_note(struct remote *remote, const char *trouble);

/* Finds a result whose constraints and facts hold here. Close it afterwards. */
bool remote_look_up(struct remote *remote, const struct step *step, struct result *result);
bool remote_would_accept(const struct step *step, const struct result *result);
/* Finds out whether the remote has this very result, whole. Fails if it cannot be asked, or if an
 * input has changed. */
bool remote_has(struct remote *remote, const struct step *step, struct result *result,
                bool *is_there);
/* Copies the result and queues it, if the settings allow and other machines would accept it. */
bool remote_publish(struct remote *remote, const struct step *step, struct result *result);

static inline bool remote_uploads(const struct settings *settings) {
    return settings->of[SETTING_REMOTE_UPLOAD].number &&
           settings->of[SETTING_CACHE].number != CACHE_READ_ONLY;
}
