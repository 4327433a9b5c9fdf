/* Files that a step appends to. Other jobs may do the same, as with a log of commands, so such a
 * file is stored only if it holds nothing but what this step wrote. That takes a count of the
 * bytes, which only the tracer can make. */
#ifndef WRAPPER_RUN_APPENDS_H
#define WRAPPER_RUN_APPENDS_H

#include "cache/trace/recorder.h"
#include "cache/util/table.h"

#include <sys/types.h>

struct append {
    const char *path;
    uint64_t size; /* Of what the step has written. */
};

/* Start with the arena set and the rest zero. */
struct appends {
    struct arena *arena;
    struct append **files;
    size_t count;
    struct table writing; /* By pid: the file that its present call writes to. */
};

/* The step is about to make a new file by opening it to append. */
void appends_add(struct appends *appends, const char *path);
/* A process is about to write to the file that `status` describes. */
void appends_begin_write(struct appends *appends, pid_t pid, const struct stat *status);
/* A call of that process, of whatever kind, has returned `result`. */
void appends_end_write(struct appends *appends, pid_t pid, int64_t result);

/* The first file that is not as the step alone would have left it, or NULL. */
const char *appends_find_shared(const struct appends *appends);
/* Keeps recorder_undo from removing the files. */
void appends_spare(const struct appends *appends, struct recorder *recorder);

#endif
