/* Detects whether another job wrote to one of a step's files, such as a log of commands or a
 * counter.
 *
 * The files in question are those that the step appends to, and any file, other than its output,
 * that a script or an unknown program writes. The result is stored only if the step alone wrote
 * them, which only the tracer can tell. */
#pragma once

#include "cache/trace/recorder.h"
#include "cache/util/table.h"

#include <sys/types.h>

/* Start with the arena set and the rest zero. */
struct shared_files {
    struct arena *arena;
    struct shared_file **files;
    size_t count;
    struct table by_path, by_node;
    struct table by_pid; /* The file that the process's present call changes. */
    const char *spoiled; /* The first that another job was seen to write, or NULL. */
};

enum sharing {
    SHARING_AS_BEFORE, /* Of interest only if the file is known already. */
    SHARING_WRITTEN,
    SHARING_APPENDED, /* The file is new, so its size must be the sum of the step's writes. */
};

/* A process is about to open a path for writing, or to rename a file to it. */
void shared_begin_change(struct shared_files *shared, pid_t pid, const char *path,
                         enum sharing sharing);
/* A process is about to write to the file that `status` describes. */
void shared_begin_write(struct shared_files *shared, pid_t pid, const struct stat *status);
/* A call of that process, of whatever kind, has returned `result`. */
void shared_end_call(struct shared_files *shared, pid_t pid, int64_t result);

/* A file that is not as the step alone would have left it, or NULL. */
const char *shared_find_spoiled(const struct shared_files *shared);
/* Keeps recorder_undo from removing those that were appended to. */
void shared_spare(const struct shared_files *shared, struct recorder *recorder);
