/* The monitor process, which run_program forks to start the program and supervise it. It sends its
 * report to the wrapper through a pipe. Only run.c uses this. */
#pragma once

#include "wrapper/process/run.h"

/* The first byte that the monitor writes. It sends MONITOR_PROMPTS as soon as the program reads
 * stdin or a terminal, and MONITOR_REFUSES if it is asked to end a program that cannot be run
 * again. Otherwise it sends MONITOR_REPORTS once the program has ended. The report may take a while
 * yet, since it has the hashes of the inputs. */
enum { MONITOR_PROMPTS = '?', MONITOR_REFUSES = '!', MONITOR_REPORTS = '.' };

/* Runs the program, writes that byte and the report to `fd`, and ends the process. */
_Noreturn void monitor_main(const struct launch *launch, int fd);
