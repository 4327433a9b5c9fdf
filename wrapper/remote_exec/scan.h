/* Finds the inputs of a step that has no earlier result, by having the compiler list its headers. A
 * scan may miss some: the worker's facts then show which, and the step is sent again. */
#pragma once

#include "wrapper/remote_exec/input_root.h"

enum scan {
    SCAN_NONE,
    /* SCAN_LISTED without the system's headers, which the worker has, at a fifth of the cost. It is
     * wrong where their macros decide what else is included. */
    SCAN_SHALLOW,
    /* gcc's own list. It lacks the toolchain's files, and those that were only looked at. */
    SCAN_LISTED,
    SCAN_OBSERVED /* Everything, at twice the cost of SCAN_LISTED. */
};

/* The cheapest that is more thorough than `last` and may suffice. */
enum scan scan_next(struct input_root *root, enum scan last);
/* Runs the compiler's dependency scan, and adds what it used. Fails if the scan does. */
bool scan_run(struct input_root *root, enum scan scan);

/* Keeps this compiler's steps from the shallow scan for a while. */
void scan_distrust_shallow(const struct step *step);
