/* Stopping a process tree at its system calls: intercept_linux.c, intercept_other.c.
 *
 * A seccomp listener is the fast way, but a signal handler can make a call that waits for it fail
 * with EINTR, so it serves only programs known to have none. The rest are traced. Either way, calls
 * fail with ENOSYS once no one answers, so the watching process must outlast the whole tree. */
#ifndef WRAPPER_RUN_INTERCEPT_H
#define WRAPPER_RUN_INTERCEPT_H

#include "wrapper/run/watch.h"

enum method { METHOD_NONE, METHOD_LISTEN, METHOD_TRACE };

struct intercept {
    enum method method;
    struct watch *watch; /* NULL to let every call pass. */
    int fd;              /* Readable when intercept_answer would not wait; or -1. */
    bool proven;         /* One call has made the whole round trip. */
    bool broken;         /* The first one did not; the program has not started. */
};

/* The two halves of starting, in the child and in its parent, joined by a socket pair.
 * If either fails, the child must not go on. */
bool intercept_install(const struct intercept *intercept, int socket);
bool intercept_attach(struct intercept *intercept, pid_t child, int socket);

/* Waits for one call. Returns false if a signal came first, or if no more should be answered. */
bool intercept_answer(struct intercept *intercept);
/* Deals with a stop that waitpid reported, and lets the process go on. */
void intercept_resume(struct intercept *intercept, pid_t pid, int status);

#endif
