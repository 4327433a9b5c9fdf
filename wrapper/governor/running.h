/* The governor's part while a step runs: it measures the step, renews its claim, and says when to
 * pause or end it. Only governor.c uses this. */
#pragma once

#include "wrapper/governor/governor.h"

/* The step has been given its room. */
void running_begin(struct admission *admission, uint64_t full_need);
/* For struct throttle. */
enum run_order running_tick(struct throttle *throttle, enum repetition repetition);
/* Gives up the claim of a step whose stages make their own. Returns whether it is such a step. */
bool running_yields_to_stages(struct admission *admission);
/* Whether nothing in the command rules out ending the step and running it again. */
bool running_may_be_repeated(struct admission *admission, enum repetition repetition);
