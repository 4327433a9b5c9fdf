/* `cache = verify`: a hit is not served. The compiler runs, and its result is compared with the one
 * that the hit would have given. */
#ifndef WRAPPER_PIPELINE_VERIFY_H
#define WRAPPER_PIPELINE_VERIFY_H

#include "wrapper/pipeline/attempt.h"
#include "wrapper/result/lookup.h"

/* Notes in the attempt what the hit would have given. */
void verify_expect(struct attempt *attempt, const struct hit *hit, bool is_remote);

/* Runs the compiler, and reports, counts and drops a stored result that differs. Returns false, as
 * run_and_keep does, if nothing was run. */
bool verify_run(struct attempt *attempt);

#endif
