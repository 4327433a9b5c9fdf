/* Decides whether a step can run on a worker, and builds the request that asks the agent for that.
 */
#pragma once

#include "wrapper/remote_exec/input_root.h"
#include "wrapper/step/constraints.h"

/* NULL if it can. Otherwise why not, as a clause. */
const char *exec_request_obstacle(const struct step *step);
/* The same, going by the constraints of one of its results. */
const char *exec_request_obstacle_in(const struct constraints *constraints);

struct message exec_request_build(const struct input_root *root);
