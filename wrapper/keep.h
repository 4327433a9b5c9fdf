/* Storing the result of a step that has just run. */
#ifndef WRAPPER_KEEP_H
#define WRAPPER_KEEP_H

#include "wrapper/driver/bind.h"

bool keep_result(const struct step *step, struct report *report, const struct capture *capture,
                 struct entry_id *id, struct refusal *refusal);

/* `fds` hold the blobs of the streams and then of the effects; NULL if the store has them. */
bool keep_trace(const struct step *step, struct trace *trace, const struct terms *terms,
                uint64_t facts_identity, const int *fds, struct entry_id *id,
                struct refusal *refusal);

#endif
