/* Runs one step: applies the rules, looks it up, compiles and saves it on a miss, and falls back if
 * it fails. pipeline.c has the diagram. */
#pragma once

#include "wrapper/pipeline/attempt.h"

/* Sets the call's `wait_status`, and records the call for `stats` and `why`. */
void pipeline_run(struct call *call);

/* Takes one new attempt to its end, with no fallback and no record. */
void pipeline_attempt(struct attempt *attempt);
