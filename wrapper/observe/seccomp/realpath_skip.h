/* Saves most of the system calls with which gcc resolves the paths of system headers.
 *
 * Before cc1 opens a candidate header, it resolves the path with one readlink for each name in it.
 * That is two thirds of all its calls. It uses the result only if that is shorter, and keeps the
 * path as it is if resolving fails. So we make the first readlink fail, and resolve the path
 * ourselves when the open shows what it was. If it could have come out shorter, the step is stopped
 * before the open and run again without this trick. */
#pragma once

#include "cache/trace/recorder.h"

#include <sys/types.h>

struct realpath_skip {
    const char
        *source;     /* NULL to skip nothing. cc1 resolves only headers once it has opened this. */
    pid_t compiler;  /* The cc1 that has. */
    bool is_pending; /* A readlink was failed, and the path has yet to show. */
};

/* Whether to fail this readlink. */
bool realpath_skip_take(struct realpath_skip *skip, pid_t pid);

/* Call for every other call of cc1's on a path, with the mode of what is there. Returns false if
 * the step must be run again. */
bool realpath_skip_settle(struct realpath_skip *skip, struct recorder *recorder,
                          struct arena *arena, const char *cwd, pid_t pid, const char *path,
                          bool opens, mode_t mode);
