/* The monitor's side of the preloaded library: see wrapper/observe/preload/shared.h. A run in which
 * the library could not load starts again without it. */
#pragma once

#include "cache/util/strvec.h"

#include <sys/types.h>

struct policy;

struct preload {
    struct preload_shared *shared; /* NULL if the library is not in use. */
    int fd;
    const char *variable; /* As LD_PRELOAD=PATH; or NULL. */
    pid_t last_loaded;    /* The last process whose loader has opened the library. */
    size_t taken;         /* So much of the log has been reported. */
};

/* Leaves the library out if it might not load, or if anything could tell that it has. */
void preload_start(struct policy *policy, bool uses_huge_pages);
/* In the child, just before its exec. */
bool preload_install(const struct preload *preload);

/* Reports what has been logged. Call it before any other event. */
void preload_report(struct policy *policy);
/* Call it after each event, and with `is_over` once the program has ended. */
void preload_update(struct policy *policy, bool is_over);

/* For a program that is about to start with this ELF interpreter. */
void preload_check_loader(struct policy *policy, const char *loader);
/* For each open. Returns whether it is the loader's, of the library itself. */
bool preload_check_open(struct policy *policy, pid_t pid, const char *path);
