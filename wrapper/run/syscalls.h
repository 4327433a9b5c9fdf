/* Linux system calls: which ones to stop at, and what each means to the watch. */
#ifndef WRAPPER_RUN_SYSCALLS_H
#define WRAPPER_RUN_SYSCALLS_H

#ifdef __linux__

#include "wrapper/run/watch.h"

#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

/* A filter that answers `verdict` for the calls of interest. Empty on an unknown architecture. */
struct sock_fprog syscalls_filter(struct arena *arena, uint32_t verdict, bool detours);

/* Reports a call at which `pid` is stopped. Fails if the process's memory cannot be read. */
bool syscalls_report(struct watch *watch, pid_t pid, const struct seccomp_data *call);
/* A null address is read as "". */
bool syscalls_read_path(pid_t pid, uint64_t address, char path[PATH_MAX]);

#endif
#endif
