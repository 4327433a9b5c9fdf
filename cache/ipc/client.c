#include "cache/ipc/client.h"

#include "cache/ipc/agent_variables.h"
#include "cache/util/bazel_action.h"
#include "cache/util/clock.h"
#include "cache/util/files.h"
#include "cache/util/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

enum {
    HANDOVER_MS = 2000,
    MOST_LOSSES = 2,
    SILENCE_MEMORY_SECONDS = 30,
    STARTUP_WAIT_MS = 300,
    STARTUP_PAUSE_US = 10000
};

static const char agent_name[] = "ccshim-agent";

/* Beside this program, or else on PATH. */
static const char *find_program(struct arena *arena, const char *self) {
    char real[PATH_MAX];
    const char *on_path = getenv("PATH");
    struct strvec folders = {0};
    if (self && realpath(self, real))
        strvec_push(arena, &folders, path_parent(arena, real));
    strvec_extend(arena, &folders, strvec_split(arena, on_path ? on_path : "", ':'));
    for (size_t i = 0; i < folders.count; i++) {
        const char *path = path_join(arena, folders.items[i], agent_name);
        if (*path == '/' && access(path, X_OK) == 0)
            return path;
    }
    return NULL;
}

static bool is_set_in(struct strvec variables, const char *variable) {
    for (size_t i = 0; i < variables.count; i++)
        if (!strncmp(variables.items[i], variable, strcspn(variable, "=") + 1))
            return true;
    return false;
}

/* Besides its own variables, it gets the rest for a credential helper. */
static char **agents_environment(struct arena *arena, const struct settings *settings) {
    struct strvec own = agent_variables(arena, settings), kept = {0};
    for (char **variable = environ; *variable; variable++)
        if (!matches_any(*variable, "CCSHIM_* MAKEFLAGS=* MFLAGS=*") && !is_set_in(own, *variable))
            strvec_push(arena, &kept, *variable);
    strvec_extend(arena, &kept, own);
    return strvec_array(arena, kept);
}

/* It must hold nothing of the build's: no terminal, folder, pipe or lock. */
static _Noreturn void become_agent(const struct folder *home, const char *program, char **variables,
                                   int input) {
    static const int kept[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
    char *const argv[] = {(char *)program, NULL};
    sigset_t none;
    sigemptyset(&none);
    int null = open("/dev/null", O_WRONLY);
    if (setsid() >= 0 && fork() == 0 && chdir(home->path) == 0 && dup2(input, STDIN_FILENO) >= 0 &&
        dup2(null, STDOUT_FILENO) >= 0 && dup2(null, STDERR_FILENO) >= 0) {
        close_all_but(kept, COUNT(kept));
        sigprocmask(SIG_SETMASK, &none, NULL);
        execve(program, argv, variables);
    }
    _exit(0);
}

/* Settings go through a socket, where no other process can read the secrets among them. */
static bool launch(const struct folder *home, const struct settings *settings, const char *program,
                   const char *name, int listener) {
    struct message message = {MESSAGE_SETTINGS, .settings = {name, (struct setting *)settings->of},
                              .fds = {listener}, .fd_count = 1};
    char **variables = agents_environment(home->arena, settings);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return false;
    pid_t child = fork();
    if (child == 0)
        become_agent(home, program, variables, ends[1]);
    close_fd(&ends[1]);
    bool sent = child > 0 && message_send(ends[0], &message, HANDOVER_MS);
    close_fd(&ends[0]);
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        ;
    return sent;
}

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
    if (stat(folder_file(&client->home, client->socket_name), &status) == 0) {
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

bool client_attach(struct client *client, const char *socket_name) {
    client->home = agent_folder_find(client->arena, client->settings, false);
    client->socket_name = socket_name;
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

/* Starts the agent. The wrapper that holds the folder's lock makes the socket and hands it over, so
 * only one agent starts however many wrappers race, and none of them waits for it to load. */
static bool spawn_agent(struct client *client, const char *name) {
    const struct folder *home = &client->home;
    const char *program = find_program(client->arena, client->self);
    if (!program)
        return give_up(client, "ccshim-agent is neither beside ccshim nor on PATH");
    if (!home->path)
        return give_up(client, "no folder could be made for the agent's socket");
    int lock = agent_folder_lock(home);
    client->socket = agent_folder_connect(home, name);
    if (lock >= 0 && client->socket < 0 && errno != EAGAIN) {
        int listener = agent_folder_listen(home, name);
        if (listener >= 0 && launch(home, client->settings, program, name, listener)) {
            agent_folder_link(home, client->settings);
            client->socket = agent_folder_connect(home, name);
        }
        close_fd(&listener);
    }
    close_fd(&lock);
    return client->socket >= 0 ||
           give_up(client, arena_format(client->arena, "the agent could not be started in %s: %s",
                                        home->path, strerror(errno)));
}

bool client_connect(struct client *client) {
    if (client->socket >= 0 || client->broken)
        return !client->broken;
    struct arena *arena = client->arena;
    const char *link = agent_folder_link_name(arena, client->settings),
               *name = is_bazel_action() ? link : agent_folder_socket_name(arena, client->settings);
    /* Some of Bazel's actions, such as those of rules_cuda, show only by their bare environment. */
    bool is_bare = !getenv("HOME") && !agent_variables(arena, client->settings).count;
    if ((is_bare && client_attach(client, link)) || client_attach(client, name))
        return !was_silent(client) || give_up(client, "the agent does not answer");
    if (errno == EAGAIN)
        return give_up(client, "the agent does not answer");
    /* An agent that a Bazel action started would be killed with it, and might have no network. */
    if (is_bazel_action())
        return await_startup(client, name);
    client->home = agent_folder_find(client->arena, client->settings, true);
    return spawn_agent(client, name);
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
    return client_connect(client) &&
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
