/* Reads and checks a result from another machine, whose maker may be hostile. */
#pragma once

#include "cache/ipc/protocol.h"
#include "wrapper/result/save.h"

/* Whether the step succeeded, kept to its own outputs (confinement.h), and is not too large. */
bool validate_outputs(const struct step *step, const struct trace *trace);

/* The RECORD_FILE of a reply. Empty if there is none, or it is too large. */
struct bytes remote_read_record(struct arena *arena, struct message *reply);
/* Moves the reply's numbered files to a result whose trace has been decoded, and digests them. */
bool remote_take_files(const struct step *step, struct message *reply, struct result *result);

/* A trace less its constraints and facts; and reading one within bounds. */
struct bytes remote_encode_trace(struct arena *arena, const struct trace *trace);
bool remote_decode_trace(struct arena *arena, struct bytes encoded, struct trace *trace);
