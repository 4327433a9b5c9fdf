/* Replaying a trace's result. Nothing is touched until all of it is in hand and checked. */
#ifndef WRAPPER_DELIVER_H
#define WRAPPER_DELIVER_H

#include "cache/trace/trace.h"
#include "wrapper/driver/terms.h"

struct parcel {
    struct effect effect; /* For a stream, only the blob. */
    bool existed;
    const char *data; /* The content, if it is small enough to be in memory. */
    size_t size;
    int staged_fd;       /* Otherwise. */
    struct draft *draft; /* If that file is to become the output itself. */
    const int *source;   /* A file that holds the blob; NULL if the store does. */
};

struct delivery {
    const struct step *step;
    struct parcel *files;
    size_t file_count;
    struct parcel streams[STREAM_COUNT];
    uint64_t *nodes; /* Of the files that stand where outputs will go. */
    size_t node_count;
};

/* Works out where each effect goes. Returns NULL, or why it cannot be replayed there. */
const char *delivery_plan(struct delivery *delivery, const struct step *step,
                          const struct trace *trace);
/* For a result that is not in the store. `fds` hold the streams and then the effects. */
void delivery_draw_from(struct delivery *delivery, const int *fds);
/* Loads the small blobs. Afterwards the delivery needs nothing of the trace's memory. */
bool delivery_load(struct delivery *delivery, const struct terms *terms);

enum delivered {
    DELIVERED,
    NOT_DELIVERED,  /* The compiler should run, and will say what is wrong if anything is. */
    STREAM_REFUSED, /* The same, but it must be given the real stdout. */
};

/* The streams go to `held` if that is not NULL. */
enum delivered deliver(struct delivery *delivery, struct capture *held);

#endif
