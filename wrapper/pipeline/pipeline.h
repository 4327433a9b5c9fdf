#ifndef WRAPPER_PIPELINE_PIPELINE_H
#define WRAPPER_PIPELINE_PIPELINE_H

#include "wrapper/pipeline/attempt.h"

/* Does what the compiler would have, and settles the call. */
void pipeline_run(struct call *call);

#endif
