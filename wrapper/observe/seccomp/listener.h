/* Stops a process tree at the system calls of interest, with a seccomp listener.
 *
 * This is the fast way. But a signal handler can make a waiting call fail with EINTR, and the
 * filter can never be removed, so it is used only for known programs. Calls fail with ENOSYS once
 * no one answers, so the monitor must outlast the whole tree. */
#pragma once

#ifdef __linux__

#include "wrapper/observe/seccomp/held_calls.h"
#include "wrapper/observe/seccomp/policy.h"

struct listener {
    struct policy *policy; /* NULL to let every call pass. */
    struct held_calls *held;
    int fd;      /* Readable when listener_answer would not wait; or -1. */
    bool proven; /* One call has made the whole round trip. */
    bool broken; /* The first one did not; the program has not started. */
};

/* The two halves of starting, in the child and in its parent, joined by a socket pair.
 * If either fails, the child must not go on. */
bool listener_install(const struct listener *listener, int socket);
bool listener_attach(struct listener *listener, int socket);

/* Waits for one call. Returns false if a signal came first, or if no more should be answered. */
bool listener_answer(struct listener *listener);
/* The same for a call that has come already. */
bool listener_respond(struct listener *listener, const struct seccomp_notif *request);

#endif
