/* Whether a step can be run elsewhere, and all that a worker needs in order to do it. */
#ifndef WRAPPER_REMOTE_ERRAND_H
#define WRAPPER_REMOTE_ERRAND_H

#include "wrapper/driver/terms.h"
#include "wrapper/remote/view.h"

/* NULL if it can. Otherwise why not, as a clause. */
const char *errand_obstacle(const struct step *step);
/* The same, going by the terms of one of its results. */
const char *errand_obstacle_in(const struct terms *terms);

/* The EXECUTE request. */
struct message errand_request(const struct view *view);

#endif
