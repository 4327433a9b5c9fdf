/* A wrapper's connection to the agent. No wait is without a deadline, and an agent that has been
 * found silent is left alone for a while. While the connection is open the agent stays.
 *
 *     struct client client = client_new(arena, settings, memo, self);
 *     if (!client_call(&client, &request, &reply))
 *         ... client.trouble says why ...
 */
#ifndef CACHE_IPC_CLIENT_H
#define CACHE_IPC_CLIENT_H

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
    int socket;
    int losses;          /* Of the connection. */
    bool broken;         /* The agent cannot be reached, and is not tried again. */
    const char *trouble; /* Of the latest failure, as a clause. */
    enum fault fault;
    struct wait_timer wait; /* For the answer to the latest request. */
    const char *awaited;
};

/* Touches nothing. */
struct client client_new(struct arena *arena, const struct settings *settings, struct memo *memo,
                         const char *self);
/* A later request connects anew. */
void client_close(struct client *client);

/* Starts the agent for these settings if need be. */
bool client_send(struct client *client, const struct message *request);
/* The next message, which may be a BEAT. FAILED is a failure. */
bool client_receive(struct client *client, struct message *reply);
/* Sends, and waits for DONE. Close the reply's files. */
bool client_call(struct client *client, const struct message *request, struct message *reply);

/* Connects to the agent at that socket of the home, whatever its settings. Starts none. */
bool client_attach(struct client *client, const char *socket_name);

#endif
