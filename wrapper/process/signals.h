/* Catches, defers and restores signals. Whatever ccshim changes, the compiler starts with the state
 * that our caller gave us: a signal that was ignored stays ignored, and is never caught. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* A write past `ulimit -f` must fail, not kill. Call once, at the start. */
void signals_init(void);

/* Turns SIGCHLD and the signals that ask a process to end into bytes on the returned descriptor,
 * or returns -1. A forked process calls it again for a descriptor of its own. */
int signals_catch(void);
/* The next signal that was caught, or 0. */
int signals_next(bool *from_parent);
/* By which the wrapper asks the monitor to end the program. It is ignored by default. */
enum { SIGNAL_TO_GIVE_WAY = SIGURG };
/* Catches that one too. */
void signals_catch_give_way(void);
/* Whether signals_next has anything, at no cost. */
bool signals_pending(void);
/* While on, a system call that waits fails with EINTR when a signal is caught, and every 50 ms. */
void signals_interrupt_waits(bool on);
/* While on, a child that stops sends no SIGCHLD. */
void signals_mute_stops(bool on);
/* The other end of that descriptor, which must stay open. */
int signals_writer(void);
void signals_stop_catching(void);

/* Puts everything back, just before exec. */
void signals_restore(void);

/* Holds off the signals that would end the process, until signals_resume. */
void signals_defer(void);
void signals_resume(void);
/* The same, but lets in the signals that ccshim itself needs, even if the caller had blocked them.
 */
void signals_unblock(void);

/* Ends this process as `wait_status` says that another one ended; or returns the code to exit with.
 */
int signals_mirror(int wait_status);
