/* A session serves the requests of one connection, in order, on a thread of its own. */
#pragma once

#include "cache/agent/backend/backend.h"

/* What sessions share with the loop that accepts them. */
struct agent {
    struct settings settings;
    struct endpoint endpoint;
    const char *socket_name;
    int wake; /* Write a byte here after changing any of the rest. */
    _Atomic unsigned sessions;
    _Atomic bool retiring, stopping;
};

/* Takes over the socket. */
void session_start(struct agent *agent, int socket);
