/* Collects the files that are sent to a worker: each path that the step may need, with every folder
 * and link on the way to it.
 *
 * The system's folders, and a toolchain under /opt, /usr/local or /nix, are "borrowed": the worker
 * uses its own, and what it read there is checked afterwards (verify_inputs.h). Any other toolchain
 * is sent. */
#pragma once

#include "cache/ipc/protocol.h"
#include "cache/util/table.h"
#include "wrapper/remote_exec/job.h"
#include "wrapper/step/step.h"

struct input_root {
    const struct step *step;
    struct strvec borrowed;
    const char *toolchain; /* The folder above the compiler's. */
    struct table entries;  /* By path, with no link in it. */
    struct table sent;     /* By the name of an input. */
    struct node *nodes;
    size_t node_count;
    struct file_list inputs;
    struct strvec sources; /* For each of those, the file that it is. */
    uint64_t size;
    size_t changes; /* Grows whenever the worker would see more. */
};

/* With what any compile needs: its folders, sources and response files. */
struct input_root input_root_new(const struct step *step);
/* A path that is not there adds the folders on its way. */
void input_root_add(struct input_root *root, const char *path, unsigned asks);
void input_root_add_facts(struct input_root *root, const struct recording *recording);
/* The same for a path that the worker asks for. The server must not choose which of the user's
 * files leave the machine, so one is sent only if it lies in the project or the toolchain, or is a
 * program on PATH. */
void input_root_grant(struct input_root *root, const char *path, unsigned asks);
/* Sends this program as WORKER_PROGRAM, less its symbols and debug information. */
bool input_root_send_self(struct input_root *root);

/* Whether the path leads into the worker's own folders. */
bool input_root_borrows(struct input_root *root, const char *path);
