#include "cache/ipc/client.h"

#include "cache/ipc/spawn.h"
#include "cache/util/clock.h"
#include "cache/util/files.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

enum {
    MOST_LOSSES = 2,
    SILENCE_MEMORY_SECONDS = 30,
    STARTUP_WAIT_MS = 300,
    STARTUP_PAUSE_US = 10000
};

struct client client_new(struct arena *arena, const struct settings *settings, struct memo *memo,
                         const char *self) {
    return (struct client){arena, settings, memo, self, .socket = -1};
}

void client_close(struct client *client) {
    close_fd(&client->socket);
}

static bool give_up(struct client *client, const char *trouble) {
    client_close(client);
    client->broken = true;
    client->trouble = trouble;
    client->fault = FAULT_OTHER;
    return false;
}

/* A machine that is running hundreds of jobs is slow to give the agent its turn. */
static int patience_ms(const struct client *client) {
    const struct setting *of = client->settings->of;
    uint64_t least = (of[SETTING_REMOTE_EXEC].number ? 40 : 10) * HEARTBEAT_MS;
    return (int)(of[SETTING_REMOTE_TIMEOUT].number > least ? of[SETTING_REMOTE_TIMEOUT].number
                                                           : least);
}

/* A new agent has a new socket, and so a clean record. */
static struct bytes silence_key(const struct client *client) {
    struct stat status;
    struct buffer key = {.arena = client->arena};
    if (stat(folder_file(&client->home, agent_folder_socket_name(client->arena, client->settings)),
             &status) == 0) {
        put_number(&key, status.st_ino);
        put_number(&key, (uint64_t)status.st_mtim.tv_nsec);
    }
    return buffer_bytes(&key);
}

static bool was_silent(const struct client *client) {
    return client->memo && memo_recent_failures(client->memo, MEMO_AGENT_SILENT,
                                                silence_key(client), SILENCE_MEMORY_SECONDS);
}

static void note_silence(const struct client *client) {
    if (client->memo)
        memo_set_failures(client->memo, MEMO_AGENT_SILENT, silence_key(client), 1);
}

static bool lose(struct client *client) {
    if (errno == ECONNRESET || errno == EPIPE) {
        give_up(client, "the agent ended unexpectedly");
        /* It may have stepped down or been killed, and another can take its place. */
        client->broken = ++client->losses == MOST_LOSSES;
        return false;
    }
    if (errno != ETIMEDOUT)
        return give_up(
            client, arena_concat(client->arena, "the agent could not be heard: ", strerror(errno)));
    note_silence(client);
    return give_up(client, "the agent does not answer");
}

/* An agent that one of Bazel's actions started would be killed with it, and might have no network.
 */
static bool is_bazel_action(void) {
    const char *named = getenv("PWD");
    return named && !strcmp(named, "/proc/self/cwd");
}

bool client_attach(struct client *client, const char *socket_name) {
    client->home = agent_folder_find(client->arena, client->settings, false);
    client->socket = agent_folder_connect(&client->home, socket_name);
    return client->socket >= 0;
}

/* The agent is started beside the first actions of a build. */
static bool await_startup(struct client *client, const char *name) {
    uint64_t deadline = was_silent(client) ? 0 : clock_steady_ms() + STARTUP_WAIT_MS;
    while (clock_steady_ms() < deadline) {
        clock_sleep_us(STARTUP_PAUSE_US);
        if (client_attach(client, name))
            return true;
    }
    if (deadline)
        note_silence(client);
    return give_up(client,
                   "no agent with these settings is running, and a Bazel action cannot start one");
}

static bool reach(struct client *client) {
    if (client->socket >= 0 || client->broken)
        return !client->broken;
    const char *name = agent_folder_socket_name(client->arena, client->settings), *problem;
    if (client_attach(client, name))
        return !was_silent(client) || give_up(client, "the agent does not answer");
    if (errno == EAGAIN)
        return give_up(client, "the agent does not answer");
    if (is_bazel_action())
        return await_startup(client, name);
    client->home = agent_folder_find(client->arena, client->settings, true);
    client->socket = spawn_agent(&client->home, client->settings, client->self, &problem);
    return client->socket >= 0 || give_up(client, problem);
}

static const char *awaited_by(enum message_kind request) {
    switch (request) {
    case MESSAGE_JOB_SLOT:
        return "a free core on this machine";
    case MESSAGE_EXECUTE:
    case MESSAGE_SUPPLY:
        return "a remote worker";
    case MESSAGE_PUBLISH:
        return "its result to be queued for the remote cache";
    default:
        return "the remote cache";
    }
}

bool client_send(struct client *client, const struct message *request) {
    if (request->kind != MESSAGE_SUPPLY)
        client->wait = wait_begin();
    client->awaited = awaited_by(request->kind);
    return reach(client) &&
           (message_send(client->socket, request, patience_ms(client)) || lose(client));
}

bool client_receive(struct client *client, struct message *reply) {
    int patience = patience_ms(client), quiet = wait_left_ms(&client->wait, patience);
    if (quiet < patience && client->socket >= 0 &&
        !poll(&(struct pollfd){client->socket, POLLIN, 0}, 1, quiet))
        patience -= quiet;
    if (wait_turns_long(&client->wait))
        wait_explain(client->awaited);
    if (!message_receive(client->arena, client->socket, reply, patience))
        return lose(client);
    if (reply->kind != MESSAGE_FAILED)
        return true;
    client->trouble = reply->failure.text;
    client->fault = reply->failure.fault;
    return false;
}

bool client_call(struct client *client, const struct message *request, struct message *reply) {
    bool heard;
    do {
        heard = client_send(client, request);
        do
            heard = heard && client_receive(client, reply);
        while (heard && reply->kind == MESSAGE_HEARTBEAT);
    } while (!heard && client->socket < 0 && !client->broken);
    return heard;
}
