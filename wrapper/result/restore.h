/* Writes out a hit's files and text, as the compiler would have. Nothing is changed until every
 * blob has been read and checked. */
#pragma once

#include "wrapper/result/save.h"

struct restored_file {
    struct effect effect; /* For a stream, only the blob. */
    bool existed;
    const char *data; /* The content, if it is small enough to be in memory. */
    size_t size;
    int staged_fd;              /* Otherwise. */
    struct atomic_file *atomic; /* If that file is to become the output itself. */
    const int *source;          /* A file that holds the blob; NULL if the store does. */
};

/* A result that applies to a step, with the place where each of its effects goes. */
struct hit {
    const struct step *step;
    struct entry_id id;
    int exit_code;
    uint64_t duration_us; /* That the compiler took. */
    const char *remark;   /* What differed harmlessly, or NULL. */
    struct restored_file *files;
    size_t file_count;
    struct restored_file streams[STREAM_COUNT];
    uint64_t *nodes; /* Of the files that stand where outputs will go. */
    size_t node_count;
};

/* Works out where each effect goes. Returns NULL, or why it cannot be replayed there. */
const char *restore_prepare(struct hit *hit, const struct step *step, const struct trace *trace);
/* Loads the small blobs. Afterwards the hit needs nothing of the trace's memory. */
bool restore_load(struct hit *hit, const struct constraints *constraints);

/* Both of those, for a result from another machine. Keep it open until the hit is restored. */
bool hit_from_result(struct hit *hit, const struct step *step, const struct result *result);

enum restore_status {
    RESTORED,
    NOT_RESTORED,   /* The compiler should run, and will say what is wrong if anything is. */
    STREAM_REFUSED, /* The same, but it must be given the real stdout. */
};

/* The streams go to `held` if that is not NULL. */
enum restore_status restore(struct hit *hit, struct capture *held);
