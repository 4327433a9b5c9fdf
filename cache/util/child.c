#include "cache/util/child.h"

#include "cache/util/clock.h"
#include "cache/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

/* Bazel's own limits for a credential helper. */
enum { TIME_LIMIT_MS = 10000, OUTPUT_LIMIT = 1 << 20 };

/* Returns 0 or an errno. */
static int start(struct arena *arena, const struct child *child, int output, pid_t *pid) {
    struct strvec variables = {0};
    strvec_extend(arena, &variables,
                  child->environment.count ? child->environment
                                           : strvec_of(arena, (const char *const *)environ));
    if (child->variable)
        strvec_push(arena, &variables, child->variable);
    int input = create_scratch(arena), error = EIO;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (child->hides_errors)
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (child->collects_errors)
        posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (child->cwd)
        posix_spawn_file_actions_addchdir_np(&actions, child->cwd);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, child->has_own_group ? POSIX_SPAWN_SETPGROUP : 0);
    if (input >= 0 && write_all(input, child->input.data, child->input.size) &&
        lseek(input, 0, SEEK_SET) == 0)
        error = posix_spawnp(pid, child->argv[0], &actions, &attributes, (char *const *)child->argv,
                             strvec_array(arena, variables));
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close_fd(&input);
    return error;
}

static const char *collect(const struct child *child, pid_t pid, int fd, struct buffer *output) {
    enum { PIECE_SIZE = 4096, EXIT_POLL_MS = 5 };
    int status = 0;
    bool ended = false;
    for (uint64_t deadline = clock_steady_ms() + TIME_LIMIT_MS;
         child->is_cancelled ? !child->is_cancelled(child->context)
                             : clock_steady_ms() < deadline && output->size < OUTPUT_LIMIT;) {
        ssize_t size = 0;
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, ended ? 0 : EXIT_POLL_MS) > 0 &&
            (size = read(fd, buffer_reserve(output, PIECE_SIZE), PIECE_SIZE)) <= 0)
            fd = -1;
        if (size > 0)
            output->size += (size_t)size;
        else if (ended)
            return status ? "failed" : NULL;
        else /* This fails once it has ended, if our caller had SIGCHLD ignored. */
            ended = waitpid(pid, &status, WNOHANG) != 0;
        if (child->tick)
            child->tick(child->context);
    }
    if (!ended) {
        kill(child->has_own_group ? -pid : pid, child->is_cancelled ? SIGTERM : SIGKILL);
        waitpid(pid, NULL, 0);
    }
    return child->is_cancelled ? "was cancelled" : "did not finish within 10 s";
}

const char *child_run(const struct child *child, struct buffer *output) {
    int ends[2];
    pid_t pid = 0;
    if (!make_pipe(ends))
        return strerror(errno);
    int error = start(output->arena, child, ends[1], &pid);
    close_fd(&ends[1]);
    const char *problem = error ? arena_concat(output->arena, "could not be run: ", strerror(error))
                                : collect(child, pid, ends[0], output);
    close_fd(&ends[0]);
    return problem;
}
