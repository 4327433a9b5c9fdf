/* The stages of an attempt. Each does one thing and returns how far the attempt has got. None calls
 * another: pipeline.c alone decides what comes next. */
#pragma once

#include "wrapper/pipeline/attempt.h"

/* look_up.c */
enum attempt_state prepare_observer(struct attempt *attempt);
enum attempt_state look_up_here(struct attempt *attempt);
enum attempt_state look_up_remotely(struct attempt *attempt);
enum attempt_state restore_remote(struct attempt *attempt);
/* Decides whether a miss is worth observing, and waits for an identical step that is running. */
enum attempt_state admit(struct attempt *attempt);
enum attempt_state restore_after_wait(struct attempt *attempt);

/* run_remotely.c. Returns TO_RUN_HERE as soon as a local core is free to race the worker. */
enum attempt_state run_on_worker(struct attempt *attempt);
enum attempt_state restore_from_worker(struct attempt *attempt);
enum attempt_state give_up_on_worker(struct attempt *attempt);
/* With remote execution on, a build has more jobs than this machine has cores. */
void await_core_for_bare_run(struct attempt *attempt);

/* run_here.c. Both runs first wait for memory. */
enum attempt_state run_observed(struct attempt *attempt);
enum attempt_state save_and_publish(struct attempt *attempt);
/* Runs the compiler as if ccshim were not there. */
enum attempt_state run_bare(struct attempt *attempt);

/* fixed_names.c. A step that misses at fixed names may have been stored at real ones, so it is
 * looked up there too before it runs. */
enum attempt_state look_up_at_real_names(struct attempt *attempt);
enum attempt_state return_to_fixed_names(struct attempt *attempt);
enum attempt_state use_real_names(struct attempt *attempt);
/* These two are parts of other stages. The first fails if the step is to run at real names. */
bool run_at_fixed_names(struct attempt *attempt, struct launch *launch);
enum restore_status restore_at_fixed_names(struct attempt *attempt);

/* verify.c, for `cache = verify`. A hit is not restored: the compiler runs, and the two results are
 * compared. A stored result that differs is reported, counted and dropped. */
enum attempt_state verify_expect(struct attempt *attempt, bool is_remote);
enum attempt_state verify_compare(struct attempt *attempt);
enum attempt_state verify_give_up(struct attempt *attempt);
