/* Looks at other processes and signals them. Linux has all of this (process_linux.c). Elsewhere
 * some answers are missing (process_other.c). */
#pragma once

#include "cache/util/files.h"
#include "cache/util/strvec.h"

#include <sys/types.h>

/* Makes orphaned descendants our children, so that none is lost from sight. */
void process_adopt_orphans(void);
/* Signals every descendant that can be found, parents first. Returns whether there was any. */
bool process_signal_descendants(int signal_number);

enum { MOST_STOPPED_PROCESSES = 64 };

/* Those that have been stopped, so that they can be continued even if their ancestor is killed. */
struct stopped_processes {
    struct stopped_process {
        long pid;
        int lifeline[2]; /* On Linux the kernel continues it when this closes, however that is. */
    } items[MOST_STOPPED_PROCESSES];
    size_t count;
};

/* Stops every descendant of our child. It may be called again, with the same list. */
void process_stop(struct stopped_processes *stopped, pid_t child);
void process_continue(struct stopped_processes *stopped, pid_t child);
/* Whether any descendant has been stopped, as by SIGSTOP. */
bool process_any_stopped(void);
/* Our parent, its parent and so on, as far as they are in our pid namespace. Returns the count. */
size_t process_ancestors(pid_t *ancestors, size_t room);

/* Of all descendants together. */
struct usage {
    uint64_t memory;       /* Resident now. */
    uint64_t processor_ms; /* So far. */
    bool any_stopped;
    bool any_active; /* Running, or waiting for a processor or the disk. */
    bool is_known;   /* Otherwise they cannot be seen, and the rest is zero. */
};

struct usage process_usage(void);

/* Appends the set of processors that this process may run on, where the platform has one. */
void process_describe_affinity(struct buffer *into);

/* The rest is for Linux only. */

struct inherited {
    int fd;
    struct stat status;
};

/* A path by which we can reach the working directory (`fd` is AT_FDCWD) or a descriptor of
 * another process. NULL if there is none. */
const char *process_descriptor(struct arena *arena, pid_t pid, int fd);
/* The same for an entry of its folder in /proc. */
const char *process_entry(struct arena *arena, pid_t pid, const char *name);
/* What another process's descriptor is open on. */
bool process_stat_descriptor(pid_t pid, int fd, struct stat *status);
/* Empty if they cannot be seen. */
struct strvec process_arguments(struct arena *arena, pid_t pid);
/* As it got them, each as NAME=value. */
struct strvec process_variables(struct arena *arena, pid_t pid);
/* The files of stdin and of the descriptors above stderr that a program of ours would inherit,
 * less the null device. Returns the count. */
size_t process_inherited(struct inherited *files, size_t room);
/* Whether executing the file would raise privileges. */
bool process_would_gain_privileges(const char *path);
