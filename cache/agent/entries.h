/* Looks up and stores results on the remote, without relying on overwriting, which a server may
 * refuse.
 *
 * A step's key has numbered slots, each with a selector: a list of what a result depends on. The
 * wrapper looks those things up on its own machine, and their digest is the key of the result. So a
 * changed header makes a new result, and only a changed list takes a slot. A hit is four round
 * trips: slots, selectors, result, files. Small files that come inside their entries save two. */
#pragma once

#include "cache/agent/backend/backend.h"

/* Each does the request of that name in protocol.h. */
bool entries_find(struct task *task, const struct key_lookup *lookup, struct message *reply);
bool entries_fetch(struct task *task, const struct key_lookup *lookup, struct message *reply);
bool entries_publish(struct task *task, const struct publication *publication, int spool);

/* Stores a small entry under a new key, and reads it back. */
bool entries_try_writing(struct task *task);

/* Downloads the entry's files, and adds them all to a DOWNLOAD reply, or none. */
bool entry_download(struct task *task, const struct remote_entry *entry, struct message *reply);
