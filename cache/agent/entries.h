/* Our entries in the action cache. Nothing here depends on overwriting, which a server may refuse.
 *
 * A step's key has numbered slots, each with a selector: a list of what a result depends on. The
 * wrapper looks those things up on its own machine, and their digest is the key of the result. So a
 * changed header makes a new result, and only a changed list takes a slot. A hit is four round
 * trips: slots, selectors, result, files. */
#ifndef CACHE_AGENT_ENTRIES_H
#define CACHE_AGENT_ENTRIES_H

#include "cache/agent/task.h"

/* Each does the request of that name in protocol.h. */
bool entries_find(struct task *task, const struct message *request, struct message *reply);
bool entries_fetch(struct task *task, const struct message *request, struct message *reply);
bool entries_publish(struct task *task, const struct message *request);

#endif
