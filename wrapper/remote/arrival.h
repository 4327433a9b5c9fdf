/* A result from another machine. Whoever made it may be hostile, so it is held to more than a local
 * one.
 *
 * It may write or remove only plain files, directly in the folder of one of the step's own outputs,
 * that the command names or that are named after its output or source; never a source or an input.
 */
#ifndef WRAPPER_REMOTE_ARRIVAL_H
#define WRAPPER_REMOTE_ARRIVAL_H

#include "cache/remote/protocol.h"
#include "wrapper/keep.h"

/* Whether the step succeeded, did only what a result from elsewhere may do, and is not too large.
 */
bool arrival_is_confined(const struct step *step, const struct trace *trace);

/* The RECORD_FILE of a reply. Empty if there is none, or it is too large. */
struct bytes arrival_record(struct arena *arena, const struct message *reply);
/* Moves the reply's numbered files to a product whose trace has been decoded, and digests them. */
bool arrival_take_files(const struct step *step, struct message *reply, struct product *product);

/* A trace less its terms and facts; and reading one within bounds. */
struct bytes arrival_encode_trace(struct arena *arena, const struct trace *trace);
bool arrival_decode_trace(struct arena *arena, struct bytes encoded, struct trace *trace);

#endif
