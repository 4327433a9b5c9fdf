/* Decides from the list of claims whether a step may start, and whether it may go on. It makes no
 * system call. Each step decides only for itself, and all come to the same answers.
 *
 * A step starts if it fits beside the steps that are running or due, or if there are none. A
 * waiting step is "due" once those that arrived before it leave room for it. Light steps may pass a
 * heavy one while earlier steps block it. Once it is due, its memory is reserved, and they get what
 * is left.
 *
 * Of the running steps, the oldest that is at work always goes on. Each other one goes on if there
 * is room for it and its elders to grow as expected. Once what they hold exceeds the budget, the
 * youngest are ended.
 *
 * All this must hold in each of a step's pools. Builds may set different budgets. A step counts
 * against its own build's budget and every larger one, so all builds together stay within the
 * largest, and each within its own. */
#pragma once

#include "wrapper/governor/reservations.h"
#include "wrapper/process/throttle.h"

/* In these, `claims` holds every claim, `own` too, and is sorted as a side effect. */

/* Counts each step at its `need`; or `own` and the running ones at `expected`, if `is_optimistic`.
 */
bool policy_admits(struct claim *claims, size_t count, const struct claim *own, bool is_optimistic);

struct ruling {
    enum run_order order;
    uint64_t room_each; /* By how much each step that is not paused can grow before one is ended. */
    bool has_company;   /* Another step runs under the same budget. */
};

struct ruling policy_rule(struct claim *claims, size_t count, const struct claim *own);

/* What is left once every claim is met; or 0 if a step waits, is paused, or reports pressure. */
uint64_t policy_spare(const struct claim *claims, size_t count, const struct claim *own);
/* The memory that running steps hold now, of those that count against the allowance. */
uint64_t policy_in_use(const struct claim *claims, size_t count, const struct allowance *allowance);
bool policy_counts(const struct claim *claim, const struct allowance *allowance);
/* The claim's allowance with the lowest limit. */
const struct allowance *policy_tightest(const struct claim *claim);
/* How many other steps are using a processor. */
unsigned policy_count_busy(const struct claim *claims, size_t count, const struct claim *own);
