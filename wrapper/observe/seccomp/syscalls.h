/* The table of Linux system calls: builds the seccomp filter from it, and turns a stopped call into
 * an event for the policy. */
#pragma once

#ifdef __linux__

#include "wrapper/observe/seccomp/policy.h"

#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

/* A filter that sends the calls of interest to a listener. Empty on an unknown architecture. */
struct sock_fprog syscalls_filter(struct arena *arena, bool redirects, bool has_gate);

/* Reports a call at which `pid` is stopped. Fails if the process's memory cannot be read. */
bool syscalls_report(struct policy *policy, pid_t pid, const struct seccomp_data *call);
/* The same for any call at all, since the tracer has no filter. */
bool syscalls_report_traced(struct policy *policy, pid_t pid, const struct seccomp_data *call);

/* glibc 2.31 lacks these. They are the same on every architecture that the table is for. */
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_faccessat2
#define SYS_faccessat2 439
#endif

/* Positions count from 1; 0 means that the call has no such argument. */
struct path_argument {
    unsigned directory, path;
};

struct call_paths {
    struct path_argument first, second;
    bool opens;       /* It returns a descriptor of the path. */
    bool reads_link;  /* A buffer and its size follow the path. */
    bool are_unknown; /* It may have paths, but the table does not say where. */
};

struct call_paths syscalls_paths(const struct seccomp_data *data);
bool syscalls_are_native(uint32_t architecture);
/* What the mode of an access call asks. */
unsigned syscalls_access_asks(uint64_t mode);
/* A null address is read as "". */
bool syscalls_read_path(pid_t pid, uint64_t address, char path[PATH_MAX]);

#endif