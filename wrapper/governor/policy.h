/* Decides whether a step may start, from the list of claims. It makes no system call.
 *
 * A step starts if it fits beside the steps that are running or due, or if there are none. A
 * waiting step is "due" once those that arrived before it leave room for it. Light steps may pass a
 * heavy one while earlier steps block it. Once it is due, its memory is reserved, and they get what
 * is left.
 *
 * Builds may set different budgets. A step counts against its own build's budget and every larger
 * one, so all builds together stay within the largest, and each within its own. */
#pragma once

#include "wrapper/governor/reservations.h"

/* `claims` holds every claim, `own` too, and is sorted by arrival as a side effect. */
bool policy_admits(struct claim *claims, size_t count, const struct claim *own);

/* The memory that running steps under that budget hold now. */
uint64_t policy_in_use(const struct claim *claims, size_t count, uint64_t ceiling);
