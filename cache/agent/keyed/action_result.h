/* Entries as Bazel's action results, which every back end stores.
 *
 * An action cache takes only the digest of an Action as a key. So each of our keys is the argument
 * of a Command that is never run, and its result is an exit code of 0 with some output files. */
#pragma once

#include "cache/agent/backend/backend.h"
#include "cache/agent/keyed/messages.h"

/* How many bytes of its files an entry may hold in itself. */
enum { INLINE_LIMIT = 128 << 10 };

/* As `entry_key` in struct backend. Its blobs are the Command and the Action. */
struct entry_key action_key(struct arena *arena, struct cas_digest key, unsigned slot);
/* Those of the files that have `data` are held in the result. */
V2(ActionResult) *
    action_result_of(struct arena *arena, const struct cas_blob *files, size_t count);
struct remote_entry action_result_read(struct arena *arena, const V2(ActionResult) * message);
