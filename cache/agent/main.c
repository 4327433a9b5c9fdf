/* ccshim-agent: keeps the connection to the remote warm, and serves wrappers until it is idle.
 * cache/ipc/client.c says how it is started, and protocol.h what it is asked. */
#include "cache/agent/backends.h"
#include "cache/agent/breaker.h"
#include "cache/agent/queue.h"
#include "cache/agent/session.h"
#include "cache/trace/stamp.h"
#include "cache/util/clock.h"
#include "cache/util/files.h"
#include "cache/util/version.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

enum { SETTINGS_WAIT_MS = 5000, TICK_MS = 250, RETIRING_IDLE_MS = 1000 };

struct server {
    struct agent agent;
    struct arena arena;
    const char *program;
    int listener, woken;
    bool is_outdated;
    struct stat socket;   /* Its file. */
    uint64_t files_stamp; /* See stamp_own_files. */
};

static bool read_settings(struct server *server) {
    struct message message;
    if (!message_receive(&server->arena, STDIN_FILENO, &message, SETTINGS_WAIT_MS) ||
        message.kind != MESSAGE_SETTINGS || message.fd_count != 1)
        return false;
    struct agent *agent = &server->agent;
    memcpy(agent->settings.of, message.settings.of, sizeof agent->settings.of);
    agent->endpoint =
        (struct endpoint){&agent->settings, backend_for(agent->settings.of[SETTING_REMOTE].text)};
    agent->socket_name = message.settings.socket_name;
    server->listener = message.fds[0];
    return lstat(agent->socket_name, &server->socket) == 0;
}

/* Changes when the program or a certificate is replaced. */
static uint64_t stamp_own_files(const struct server *server) {
    const struct setting *of = server->agent.settings.of;
    const char *paths[] = {server->program, of[SETTING_TLS_CERTIFICATE].text,
                           of[SETTING_TLS_CLIENT_CERTIFICATE].text,
                           of[SETTING_TLS_CLIENT_KEY].text};
    uint64_t sum = 0;
    struct stat status;
    for (size_t i = 0; i < COUNT(paths); i++)
        sum += stat(paths[i], &status) == 0 ? stamp_of(&status) : 0;
    return sum;
}

static bool owns_socket(const struct server *server) {
    struct stat status;
    return lstat(server->agent.socket_name, &status) == 0 && same_file(&status, &server->socket);
}

/* Makes way for another agent. With `new_name`, a flush can still reach this one. */
static void vacate(struct server *server, const char *new_name) {
    int lock = agent_folder_lock(&(struct folder){.arena = &server->arena, .path = "."});
    if (owns_socket(server) && (!new_name || rename(server->agent.socket_name, new_name) != 0))
        unlink(server->agent.socket_name);
    close_fd(&lock);
    server->agent.socket_name = new_name ? new_name : "";
    server->is_outdated = true;
}

static void retire_others(struct server *server) {
    struct folder home = {.arena = &server->arena, .path = "."};
    struct strvec names = agent_folder_list(&home, SOCKET_SUFFIX);
    for (size_t i = 0; i < names.count; i++) {
        int other = strcmp(names.items[i], server->agent.socket_name) != 0
                        ? agent_folder_connect(&home, names.items[i])
                        : -1;
        if (other >= 0)
            message_send(other, &(struct message){.kind = MESSAGE_RETIRE}, 0);
        close_fd(&other);
    }
}

/* A wrapper that is turned away tries again, and starts the successor. */
static void accept_waiting(struct server *server) {
    uint64_t files_stamp = stamp_own_files(server);
    bool outdated = files_stamp != server->files_stamp;
    server->files_stamp = files_stamp;
    if (outdated)
        vacate(server, arena_concat(&server->arena, random_uuid(&server->arena), SOCKET_SUFFIX));
    for (int socket; (socket = accept(server->listener, NULL, NULL)) >= 0;) {
        fcntl(socket, F_SETFD, FD_CLOEXEC);
        if (!outdated && peer_is_owner(socket))
            session_start(&server->agent, socket);
        else
            close(socket);
    }
}

static void serve(struct server *server) {
    struct agent *agent = &server->agent;
    uint64_t busy_ms = clock_steady_ms();
    while (!agent->stopping) {
        struct pollfd fds[] = {{server->listener, POLLIN, 0}, {server->woken, POLLIN, 0}};
        char bytes[256];
        int ready = poll(fds, COUNT(fds), TICK_MS);
        if (fds[1].revents && read(server->woken, bytes, sizeof bytes) < 0)
            break;
        if (fds[0].revents || !ready)
            accept_waiting(server);
        bool busy = agent->sessions || queue_length();
        busy_ms = busy || ready ? clock_steady_ms() : busy_ms;
        uint64_t idle_ms =
            agent->retiring ? RETIRING_IDLE_MS : agent->settings.of[SETTING_AGENT_IDLE].number;
        if (!busy &&
            (server->is_outdated || !owns_socket(server) || clock_steady_ms() - busy_ms > idle_ms))
            break;
    }
    vacate(server, NULL);
}

static void prepare_process(void) {
    enum { MOST_DESCRIPTORS = 16384, LARGE_BLOCK = 512 << 10 };
    static const int restored[] = {SIGCHLD, SIGTERM, SIGINT};
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max < MOST_DESCRIPTORS ? files.rlim_max : MOST_DESCRIPTORS;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    /* A core would hold the credentials. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    for (size_t i = 0; i < COUNT(restored); i++)
        (void)signal(restored[i], SIG_DFL);
    (void)signal(SIGPIPE, SIG_IGN);
#ifdef __GLIBC__
    /* Otherwise each of hundreds of threads keeps what it once needed. */
    mallopt(M_ARENA_MAX, 2);
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
    mallopt(M_TRIM_THRESHOLD, 8 * LARGE_BLOCK);
#endif
}

int main(int argc, char **argv) {
    static struct server server;
    int ends[2];
    if (argc == 2 && !strcmp(argv[1], "--version"))
        return puts("ccshim-agent " CCSHIM_VERSION) < 0;
    if (argc != 1 || !read_settings(&server)) {
        (void)fputs(
            "ccshim-agent: ccshim starts this program by itself; see `ccshim agent --help`\n",
            stderr);
        return 2;
    }
    server.program = argv[0];
    server.files_stamp = stamp_own_files(&server);
    prepare_process();
    const struct endpoint *endpoint = &server.agent.endpoint;
    if (endpoint->backend->start)
        endpoint->backend->start();
    if (make_pipe(ends) && breaker_start(endpoint) && queue_start(endpoint)) {
        server.woken = ends[0];
        server.agent.wake = ends[1];
        retire_others(&server);
        serve(&server);
    }
    /* Threads are still running, so no exit handler may. */
    _exit(0);
}
