#include "cache/ipc/spawn.h"

#include "cache/ipc/protocol.h"
#include "cache/util/files.h"
#include "cache/util/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

enum { HANDOVER_MS = 2000 };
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

/* The rest is for a credential helper.  */
static char **agents_environment(struct arena *arena) {
    struct strvec kept = {0};
    for (char **variable = environ; *variable; variable++)
        if (!matches_any(*variable, "CCSHIM_* MAKEFLAGS=* MFLAGS=*"))
            strvec_push(arena, &kept, *variable);
    return strvec_array(arena, kept);
}

/* It must hold nothing of the build's: no terminal, folder, pipe or lock. */
static _Noreturn void become_agent(const struct folder *home, const char *program, int input) {
    static const int kept[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
    char *const argv[] = {(char *)program, NULL};
    sigset_t none;
    sigemptyset(&none);
    int null = open("/dev/null", O_WRONLY);
    if (setsid() >= 0 && fork() == 0 && chdir(home->path) == 0 && dup2(input, STDIN_FILENO) >= 0 &&
        dup2(null, STDOUT_FILENO) >= 0 && dup2(null, STDERR_FILENO) >= 0) {
        close_all_but(kept, COUNT(kept));
        sigprocmask(SIG_SETMASK, &none, NULL);
        execve(program, argv, agents_environment(home->arena));
    }
    _exit(0);
}

/* Settings go through a socket, where no other process can read the secrets among them. */
static bool launch(const struct folder *home, const struct settings *settings, const char *program,
                   const char *name, int listener) {
    struct message message = {MESSAGE_SETTINGS, .settings = {name, (struct setting *)settings->of},
                              .fds = {listener}, .fd_count = 1};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return false;
    pid_t child = fork();
    if (child == 0)
        become_agent(home, program, ends[1]);
    close_fd(&ends[1]);
    bool sent = child > 0 && message_send(ends[0], &message, HANDOVER_MS);
    close_fd(&ends[0]);
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        ;
    return sent;
}

int spawn_agent(const struct folder *home, const struct settings *settings, const char *self,
                const char **problem) {
    struct arena *arena = home->arena;
    const char *program = find_program(arena, self),
               *name = agent_folder_socket_name(arena, settings);
    *problem = !program ? "ccshim-agent is neither beside ccshim nor on PATH"
                        : "no folder could be made for the agent's socket";
    if (!program || !home->path)
        return -1;
    int lock = agent_folder_lock(home), connection = agent_folder_connect(home, name);
    if (lock >= 0 && connection < 0 && errno != EAGAIN) {
        int listener = agent_folder_listen(home, name);
        if (listener >= 0 && launch(home, settings, program, name, listener))
            connection = agent_folder_connect(home, name);
        close_fd(&listener);
    }
    *problem = arena_format(arena, "the agent could not be started in %s: %s", home->path,
                            strerror(errno));
    close_fd(&lock);
    return connection;
}
