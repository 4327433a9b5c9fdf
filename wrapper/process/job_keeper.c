#include "wrapper/process/job_keeper.h"

#include "cache/util/clock.h"
#include "cache/util/files.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* If the wrapper is killed, its step is killed or continued within this time. */
enum { LINGER_US = 500000 };

static _Noreturn void keep(int lifeline, int ready) {
    const int kept[] = {lifeline, ready};
    sigset_t all;
    char byte;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    close_all_but(kept, COUNT(kept));
    pid_t child = fork();
    if (child > 0)
        setpgid(0, 0);
    close(ready);
    if (child > 0)
        waitpid(child, NULL, 0);
    else if (child == 0 && read(lifeline, &byte, 1) != 1)
        clock_sleep_us(LINGER_US);
    _exit(0);
}

void job_keeper_start(struct job_keeper *keeper) {
    int ready[2];
    char byte;
    if (keeper->pid || getsid(0) == getpgrp() || !make_pipe(keeper->lifeline))
        return;
    keeper->pid = -1;
    if (!make_pipe(ready))
        return;
    if ((keeper->pid = fork()) == 0)
        keep(keeper->lifeline[0], ready[1]);
    close(ready[1]);
    while (read(ready[0], &byte, 1) < 0 && errno == EINTR)
        ;
    close(ready[0]);
}

void job_keeper_dismiss(struct job_keeper *keeper) {
    if (!keeper->pid)
        return;
    write_all(keeper->lifeline[1], "", 1);
    close(keeper->lifeline[0]);
    close(keeper->lifeline[1]);
    while (keeper->pid > 0 && waitpid(keeper->pid, NULL, 0) < 0 && errno == EINTR)
        ;
    keeper->pid = 0;
}
