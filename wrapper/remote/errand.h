/* Whether a step can be run elsewhere, and all that a worker needs in order to do it. */
#ifndef WRAPPER_REMOTE_ERRAND_H
#define WRAPPER_REMOTE_ERRAND_H

#include "wrapper/driver/terms.h"
#include "wrapper/remote/view.h"

/* NULL if it can. Otherwise why not, as a clause. */
const char *errand_obstacle(const struct step *step);
/* The same, going by the terms of one of its results. */
const char *errand_obstacle_in(const struct terms *terms);

/* gcc's own list of headers costs half as much as observing it, but lacks the toolchain's
 * files and those that were only looked at. A list made without the system's headers, which the
 * worker has, costs a fifth of that; it is wrong where their macros decide what else is included.
 */
enum scan { SCAN_NONE, SCAN_SHALLOW, SCAN_LISTED, SCAN_OBSERVED };

/* The cheapest that is more thorough than `last` and may suffice. */
enum scan errand_next_scan(struct view *view, enum scan last);
/* Runs the compiler's dependency scan, and adds what it used. Fails if the scan does. */
bool errand_scan(struct view *view, enum scan scan);

/* Keeps this compiler's steps from the shallow scan for a while. */
void errand_distrust_shallow(const struct step *step);

/* The EXECUTE request. */
struct message errand_request(const struct view *view);

#endif
