/* Action results: reading them, and keeping them under keys of our own.
 *
 * The action cache takes only the digest of an Action as a key. So each key is the argument of a
 * Command that is never run, and its result is an exit code of 0 with some output files. */
#ifndef CACHE_AGENT_RESULTS_H
#define CACHE_AGENT_RESULTS_H

#include "cache/agent/cas.h"
#include "cache/agent/messages.h"

struct result {
    bool found;
    int exit_code;
    struct cas_blob *files; /* None, if what was found is malformed. */
    size_t file_count;
};

struct pseudo_action {
    struct cas_blob command, action;
};

/* `slot` tells apart the results under one key. */
struct pseudo_action pseudo_action_of(struct arena *arena, struct cas_digest key, unsigned slot);

/* Asks for all of them at once. */
bool results_get(struct task *task, const struct pseudo_action *actions, size_t count,
                 struct result *results);
/* The action and the files must be on the server. It may keep an older result instead. */
bool result_put(struct task *task, const struct pseudo_action *action, const struct cas_blob *files,
                size_t count);

struct result result_read(struct arena *arena, const V2(ActionResult) * message);
/* Downloads its files, and adds them to a reply. */
bool result_download(struct task *task, const struct result *result, struct message *reply);

#endif
