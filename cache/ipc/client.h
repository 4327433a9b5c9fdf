/* A wrapper's connection to the agent, which it starts if need be. Every wait has a deadline, and
 * after an agent has failed to answer, wrappers skip it for 30 seconds. An agent does not exit for
 * idleness while a connection is open.
 *
 *     struct client client = client_new(arena, settings, memo, self);
 *     if (!client_call(&client, &request, &reply))
 *         ... client.trouble says why ... */
#pragma once

#include "cache/ipc/agent_folder.h"
#include "cache/ipc/protocol.h"
#include "cache/store/memo.h"
#include "cache/util/wait.h"

struct client {
    struct arena *arena;
    const struct settings *settings;
    struct memo *memo; /* May be NULL, to try a silent agent all the same. */
    const char *self;  /* This program's path, or NULL. */
    struct folder home;
    const char *socket_name;
    int socket;
    int losses;          /* Of the connection. */
    bool broken;         /* The agent cannot be reached, and is not tried again. */
    const char *trouble; /* Of the latest failure, as a clause. */
    enum fault fault;
    struct wait_timer wait; /* For the answer to the latest request. */
    const char *awaited;
};

/* Connects only at the first request. */
struct client client_new(struct arena *arena, const struct settings *settings, struct memo *memo,
                         const char *self);
/* A later request connects anew. */
void client_close(struct client *client);

/* These two start the agent for these settings if need be. */
bool client_connect(struct client *client);
bool client_send(struct client *client, const struct message *request);
/* The next message, which may be a HEARTBEAT. Returns false for FAILED. */
bool client_receive(struct client *client, struct message *reply);
/* Sends, and waits for the reply. Close the reply's files. */
bool client_call(struct client *client, const struct message *request, struct message *reply);

/* Connects to the agent at that socket of their folder, whatever its settings. Starts none. */
bool client_attach(struct client *client, const char *socket_name);
