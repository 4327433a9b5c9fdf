/* The part of our file system that a worker is given: each path that the step may need, with every
 * folder and link on the way to it. The system's folders, and a toolchain under /opt, /usr/local or
 * /nix, are borrowed from the worker instead, and must prove to be the same. Any other toolchain is
 * sent. */
#ifndef WRAPPER_REMOTE_VIEW_H
#define WRAPPER_REMOTE_VIEW_H

#include "cache/remote/protocol.h"
#include "wrapper/driver/step.h"
#include "wrapper/remote/job.h"

struct view {
    const struct step *step;
    struct strvec borrowed;
    const char *toolchain; /* The folder above the compiler's. */
    struct table spots;    /* By path, with no link in it. */
    struct table sent;     /* By the name of an input. */
    struct node *nodes;
    size_t node_count;
    struct message inputs; /* Only its items. */
    struct strvec sources; /* For each of those, the file that it is. */
    uint64_t size;
    size_t changes; /* Grows whenever the worker would see more. */
};

/* With what any compile needs: its folders, sources and response files. */
struct view view_new(const struct step *step);
/* A path that is not there adds the folders on its way. */
void view_add(struct view *view, const char *path, unsigned asks);
void view_add_facts(struct view *view, const struct findings *findings);
/* The same for a path that the worker asks for. The server must not choose which of the user's
 * files leave the machine, so one is sent only if it lies in the project or the toolchain, or is a
 * program on PATH. */
void view_grant(struct view *view, const char *path, unsigned asks);
/* Sends this program as WORKER_PROGRAM, less its symbols and debug information. */
bool view_send_self(struct view *view);

/* Whether the path leads into the worker's own folders. */
bool view_borrows(struct view *view, const char *path);

#endif
