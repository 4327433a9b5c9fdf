/* Replaying a trace's result. Nothing is touched until all of it is in hand and checked. */
#ifndef WRAPPER_RESULT_RESTORE_H
#define WRAPPER_RESULT_RESTORE_H

#include "cache/trace/trace.h"
#include "wrapper/step/constraints.h"

struct restored_file {
    struct effect effect; /* For a stream, only the blob. */
    bool existed;
    const char *data; /* The content, if it is small enough to be in memory. */
    size_t size;
    int staged_fd;       /* Otherwise. */
    struct draft *draft; /* If that file is to become the output itself. */
    const int *source;   /* A file that holds the blob; NULL if the store does. */
};

struct restoration {
    const struct step *step;
    struct restored_file *files;
    size_t file_count;
    struct restored_file streams[STREAM_COUNT];
    uint64_t *nodes; /* Of the files that stand where outputs will go. */
    size_t node_count;
};

/* Works out where each effect goes. Returns NULL, or why it cannot be replayed there. */
const char *restore_prepare(struct restoration *restoration, const struct step *step,
                            const struct trace *trace);
/* For a result that is not in the store. `fds` hold the streams and then the effects. */
void restore_use_files(struct restoration *restoration, const int *fds);
/* Loads the small blobs. Afterwards the delivery needs nothing of the trace's memory. */
bool restore_load(struct restoration *restoration, const struct constraints *constraints);

enum restore_status {
    RESTORED,
    NOT_RESTORED,   /* The compiler should run, and will say what is wrong if anything is. */
    STREAM_REFUSED, /* The same, but it must be given the real stdout. */
};

/* The streams go to `held` if that is not NULL. */
enum restore_status restore(struct restoration *restoration, struct capture *held);

#endif
