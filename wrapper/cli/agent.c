/* ccshim agent start, stop, status and flush. All but start act on every agent of this cache. */
#include "wrapper/cli/cli.h"

#include "cache/ipc/client.h"
#include "cache/util/paths.h"
#include "cache/util/progress.h"
#include "wrapper/print/json.h"
#include "wrapper/print/message.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

enum { EXIT_WAIT_MS = 3000 };

static struct client new_client(const struct cli *cli) {
    return client_new(cli->arena, cli->settings, NULL, cli->call->self);
}

static int complain(const struct cli *cli, const struct client *client) {
    say(cli->arena, "%s", client->trouble);
    return 1;
}

static int start(const struct cli *cli) {
    struct client client = new_client(cli);
    struct message reply;
    if (!*cli->settings->of[SETTING_REMOTE].text) {
        printf("No remote is set, so no agent is needed.\n");
        return 0;
    }
    if (!client_call(&client, &(struct message){.kind = MESSAGE_STATUS}, &reply))
        return complain(cli, &client);
    agent_folder_link(&client.home, cli->settings);
    printf("The agent is running, as process %" PRIu64 ".\n", reply.agent.pid);
    return 0;
}

/* The socket that matches the settings comes first. */
static struct strvec list_sockets(const struct cli *cli, struct folder *home) {
    *home = agent_folder_find(cli->arena, cli->settings, false);
    struct strvec all = agent_folder_list(home, SOCKET_SUFFIX);
    const char *own = agent_folder_socket_name(cli->arena, cli->settings);
    for (size_t i = 1; i < all.count; i++) {
        if (!strcmp(all.items[i], own)) {
            all.items[i] = all.items[0];
            all.items[0] = own;
        }
    }
    return all;
}

/* Sends a request to a running agent, and follows its count of uploads. One that is just leaving
 * has done all that could be asked of it. Returns false if it is there and fails. */
static bool ask(struct client *client, const char *socket, enum message_kind kind,
                struct message *reply) {
    struct progress progress = {.label = "Uploading"};
    uint64_t most = 0;
    *reply = (struct message){.kind = MESSAGE_HEARTBEAT};
    bool heard =
        client_attach(client, socket) && client_send(client, &(struct message){.kind = kind});
    while (heard && (heard = client_receive(client, reply)) && reply->kind == MESSAGE_HEARTBEAT) {
        uint64_t left = reply->heartbeat.uploads_left;
        most = left > most ? left : most;
        progress_show(&progress, most - left, most);
    }
    progress_end(&progress);
    if (!heard)
        reply->kind = MESSAGE_FAILED;
    return heard || !client->trouble || client->losses;
}

static int stop(const struct cli *cli) {
    struct folder home;
    struct strvec sockets = list_sockets(cli, &home);
    bool any = false;
    int code = 0;
    for (size_t i = 0; i < sockets.count; i++) {
        struct client client = new_client(cli);
        struct message reply;
        if (!ask(&client, sockets.items[i], MESSAGE_STOP, &reply))
            code = complain(cli, &client);
        any |= client.socket >= 0 || client.trouble;
        if (client.socket >= 0)
            poll(&(struct pollfd){client.socket, POLLIN, 0}, 1, EXIT_WAIT_MS);
        client_close(&client);
    }
    if (!code)
        printf(any ? "The agent has stopped.\n" : "No agent is running.\n");
    return code;
}

static int flush(const struct cli *cli) {
    struct folder home;
    int code = 0;
    /* An agent that steps down turns its caller away, and goes on under another name. */
    for (int pass = 0, losses = 1; losses && pass < 2; pass++) {
        struct strvec sockets = list_sockets(cli, &home);
        losses = 0;
        for (size_t i = 0; i < sockets.count; i++) {
            struct client client = new_client(cli);
            struct message reply;
            if (!ask(&client, sockets.items[i], MESSAGE_FLUSH, &reply))
                code = complain(cli, &client);
            losses += client.losses;
            client_close(&client);
        }
    }
    struct strvec failures = agent_folder_take_failures(&home);
    if (failures.count == 1)
        say(cli->arena, "an upload failed: %s", failures.items[0]);
    else if (failures.count)
        say(cli->arena, "%zu uploads failed; the first: %s", failures.count, failures.items[0]);
    else if (!code)
        printf("All uploads are done.\n");
    return code || failures.count;
}

static void print_status(struct arena *arena, const struct agent_status *status, const char *socket,
                         bool as_json) {
    const struct {
        const char *name, *text;
        uint64_t number;
    } rows[] = {{"pid", NULL, status->pid},
                {"version", status->version, 0},
                {"remote", status->remote, 0},
                {"queued_uploads", NULL, status->queued_uploads},
                {"executing", NULL, status->executing},
                {"local_cores", NULL, status->local_cores},
                {"calls", NULL, status->calls},
                {"bytes_uploaded", NULL, status->bytes_uploaded},
                {"bytes_downloaded", NULL, status->bytes_downloaded},
                {"outage", status->outage, 0}};
    json_t *object = json_pack("{sb}", "running", socket != NULL);
    if (socket)
        json_add_text(arena, object, "socket", socket);
    if (!as_json)
        printf(socket ? "The agent is running.\n" : "No agent is running.\n");
    for (size_t i = 0; socket && i < COUNT(rows); i++) {
        const char *text = rows[i].text;
        if (text && !*text)
            continue;
        if (text)
            json_add_text(arena, object, rows[i].name, text);
        else
            json_add_number(object, rows[i].name, rows[i].number);
        if (!as_json)
            printf("%-17s %s\n", rows[i].name,
                   text ? printable(arena, text) : arena_format(arena, "%" PRIu64, rows[i].number));
    }
    const char *line = json_finish(arena, object);
    if (as_json)
        printf("%s", line);
    else if (socket)
        printf("%-17s %s\n", "socket", printable(arena, socket));
}

static int status(const struct cli *cli, bool as_json) {
    struct folder home;
    struct strvec sockets = list_sockets(cli, &home);
    struct message reply;
    for (size_t i = 0; i < sockets.count; i++) {
        struct client client = new_client(cli);
        if (!ask(&client, sockets.items[i], MESSAGE_STATUS, &reply))
            return complain(cli, &client);
        client_close(&client);
        if (reply.kind == MESSAGE_AGENT_STATUS) {
            print_status(cli->arena, &reply.agent, folder_file(&home, sockets.items[i]), as_json);
            return 0;
        }
    }
    print_status(cli->arena, &(struct agent_status){0}, NULL, as_json);
    return 1;
}

int cli_agent(const struct cli *cli, struct strvec arguments) {
    if (strvec_has(arguments, "status"))
        return status(cli, strvec_has(arguments, "--json"));
    const char *verb = arguments.count == 1 ? arguments.items[0] : "";
    if (matches_any(verb, "start stop flush"))
        return !strcmp(verb, "start") ? start(cli) : !strcmp(verb, "stop") ? stop(cli) : flush(cli);
    say(cli->arena, "usage: ccshim agent start|stop|flush, or ccshim agent status [--json]");
    return 2;
}
