/* The job that goes to a worker, and the report that comes back. The worker runs this same program,
 * which is sent with the inputs.
 *
 * It lays our files out at our paths, beside its own system's folders (stage.h), and runs the very
 * same command there, observed. It sends back the outputs and every fact. If all the facts hold on
 * this machine too, the compiler would have done the same here. */
#pragma once

#include "cache/util/sha256.h"
#include "wrapper/process/run.h"

#define WORKER_PROGRAM "ccshim"
#define WORKER_FLAG "--worker"
#define JOB_FILE "job"
/* Inputs are named by digest: a server cannot carry an absolute path, a mtime or a name that is not
 * UTF-8. */
#define INPUT_FOLDER "in/"

enum node_kind { NODE_FOLDER, NODE_BORROWED, NODE_LINK, NODE_FILE, NODE_KIND_COUNT };

/* One file, folder or link that the worker is to lay out. Its folder comes before it. */
struct node {
    enum node_kind kind;
    const char *path;   /* Absolute, with no link on the way. */
    const char *target; /* Of a link; or the name of a file's input, which is "" if it is empty. */
    bool executable;
    int64_t mtime_ns;
};

struct job {
    const char *cwd, *compiler, *output; /* The last may be "": see struct launch. */
    struct strvec argv, environment;
    bool merged;         /* stdout and stderr are one stream. */
    unsigned columns[3]; /* One more than the width of each standard stream that is a terminal. */
    struct node *nodes;
    size_t node_count;
};

struct bytes job_encode(struct arena *arena, const struct job *job);
bool job_decode(struct arena *arena, struct bytes encoded, struct job *job);

struct worker_report {
    const char *problem; /* Why the worker could not run the compiler, or "". */
    /* Its facts have no stamps, and of their content only the digest. */
    struct report report;
    struct trace trace; /* With the sizes of its blobs. */
    struct cas_digest loader_cache;
};

struct bytes worker_report_encode(struct arena *arena, const struct worker_report *worker);
/* The bytes may be hostile. */
bool worker_report_decode(struct arena *arena, struct bytes encoded, struct worker_report *worker);

/* The whole of `ccshim --worker`, in the action's input root. Returns the exit code. */
int worker_main(struct arena *arena);
