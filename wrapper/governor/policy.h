/* Who may start. Nothing here touches the system.
 *
 * A step starts if it fits beside those that run and those that are due, or if there are none.
 * A waiting step is due once the steps that arrived before it leave room for it. So light steps
 * pass a heavy one while it could not start anyway, and after that only into room that it does not
 * need.
 *
 * Budgets nest: each covers the steps under it and under every smaller one. Builds that state
 * different budgets therefore stay within the largest, and each within its own. */
#ifndef WRAPPER_GOVERNOR_POLICY_H
#define WRAPPER_GOVERNOR_POLICY_H

#include "wrapper/governor/reservations.h"

/* `claims` holds every claim, `own` too, and is sorted by arrival as a side effect. */
bool policy_admits(struct claim *claims, size_t count, const struct claim *own);

/* The memory that running steps under that budget hold now. */
uint64_t policy_in_use(const struct claim *claims, size_t count, uint64_t ceiling);

#endif
