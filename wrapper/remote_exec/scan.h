/* Finding the inputs of a step that has no earlier trace. A scan need not be right: what it misses
 * shows in the worker's facts. */
#ifndef WRAPPER_REMOTE_EXEC_SCAN_H
#define WRAPPER_REMOTE_EXEC_SCAN_H

#include "wrapper/remote_exec/input_root.h"

/* gcc's own list of headers costs half as much as observing it, but lacks the toolchain's
 * files and those that were only looked at. A list made without the system's headers, which the
 * worker has, costs a fifth of that; it is wrong where their macros decide what else is included.
 */
enum scan { SCAN_NONE, SCAN_SHALLOW, SCAN_LISTED, SCAN_OBSERVED };

/* The cheapest that is more thorough than `last` and may suffice. */
enum scan scan_next(struct input_root *input_root, enum scan last);
/* Runs the compiler's dependency scan, and adds what it used. Fails if the scan does. */
bool scan_run(struct input_root *input_root, enum scan scan);

/* Keeps this compiler's steps from the shallow scan for a while. */
void scan_distrust_shallow(const struct step *step);

#endif
