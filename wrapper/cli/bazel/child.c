#include "wrapper/cli/bazel/child.h"

#include "cache/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TIME_LIMIT_SECONDS = 10, ANSWER_LIMIT = 1 << 20 };

/* With an `out` of -1, it keeps standard error. */
static bool succeeds(const char *const *argv, const char *flag, int out) {
    int status = 0;
    pid_t pid = fork();
    if (!pid) {
        int null = open("/dev/null", O_RDWR | O_CLOEXEC);
        dup2(null, STDIN_FILENO);
        dup2(out < 0 ? null : out, STDOUT_FILENO);
        dup2(out < 0 ? STDERR_FILENO : null, STDERR_FILENO);
        if (flag)
            setenv(flag, "1", 1);
        alarm(TIME_LIMIT_SECONDS);
        if (chdir("/") == 0)
            execv(argv[0], (char *const *)argv);
        _exit(EXIT_FAILURE);
    }
    while (pid > 0 && waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return pid > 0 && !status;
}

const char *child_ask(struct arena *arena, const char *const *argv, const char *flag) {
    struct buffer answer = {.arena = arena};
    int fd = create_scratch(arena);
    bool answered = fd >= 0 && succeeds(argv, flag, fd) && lseek(fd, 0, SEEK_SET) == 0 &&
                    read_rest(fd, &answer, ANSWER_LIMIT);
    close_fd(&fd);
    return answered ? buffer_text(&answer) : "";
}

void child_run(const char *const *argv) {
    succeeds(argv, NULL, -1);
}
