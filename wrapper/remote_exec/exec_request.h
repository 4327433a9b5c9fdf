/* Whether a step can be run elsewhere, and all that a worker needs in order to do it. */
#ifndef WRAPPER_REMOTE_EXEC_EXEC_REQUEST_H
#define WRAPPER_REMOTE_EXEC_EXEC_REQUEST_H

#include "wrapper/remote_exec/input_root.h"
#include "wrapper/step/constraints.h"

/* NULL if it can. Otherwise why not, as a clause. */
const char *exec_request_obstacle(const struct step *step);
/* The same, going by the terms of one of its results. */
const char *exec_request_obstacle_in(const struct constraints *constraints);

/* The EXECUTE request. */
struct message exec_request_build(const struct input_root *input_root);

#endif
