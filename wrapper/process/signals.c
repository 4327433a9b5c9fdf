#include "wrapper/process/signals.h"

#include "cache/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static const int caught[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static struct sigaction given[COUNT(caught)], given_for_file_size;
static sigset_t given_mask;
static bool catching, deferring;
static int wake[2] = {-1, -1};
static volatile sig_atomic_t pending;

void signals_init(void) {
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, &given_for_file_size);
}

enum { FROM_PARENT = 0x80 };

static void note(int number) {
    int saved = errno;
    unsigned char byte = (unsigned char)number;
    pending = true;
    if (write(wake[1], &byte, 1) < 0)
        errno = saved; /* A full pipe will wake its reader anyway. */
}

static void on_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    note(info->si_pid && info->si_pid == getppid() ? number | FROM_PARENT : number);
}

/* A tick passes for a SIGCHLD, which is harmless. */
static void on_tick(int number) {
    (void)number;
    note(SIGCHLD);
}

int signals_catch(void) {
    close_fd(&wake[0]);
    close_fd(&wake[1]);
    pending = false;
    if (!make_pipe(wake))
        return -1;
    fcntl(wake[0], F_SETFL, O_NONBLOCK);
    fcntl(wake[1], F_SETFL, O_NONBLOCK);
    for (size_t i = 0; i < COUNT(caught) && !catching; i++) {
        sigaction(caught[i], NULL, &given[i]);
        if (caught[i] == SIGCHLD || given[i].sa_handler != SIG_IGN)
            sigaction(caught[i],
                      &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, NULL);
    }
    catching = true;
    return wake[0];
}

void signals_catch_give_way(void) {
    sigaction(SIGNAL_TO_GIVE_WAY,
              &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, NULL);
}

int signals_next(bool *from_parent) {
    unsigned char byte;
    pending = false;
    if (read(wake[0], &byte, 1) != 1)
        byte = 0;
    *from_parent = byte & FROM_PARENT;
    return byte & ~FROM_PARENT;
}

bool signals_pending(void) {
    return pending;
}

void signals_interrupt_waits(bool on) {
    enum { TICK_US = 50000 };
    struct timeval tick = {0, on ? TICK_US : 0};

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){tick, tick}, NULL);
}

void signals_mute_stops(bool on) {
    sigaction(SIGCHLD,
              &(struct sigaction){.sa_sigaction = on_signal,
                                  .sa_flags = SA_SIGINFO | (on ? SA_NOCLDSTOP : 0)},
              NULL);
}

int signals_writer(void) {
    return wake[1];
}

void signals_stop_catching(void) {
    for (size_t i = 0; i < COUNT(caught) && catching; i++)
        sigaction(caught[i], &given[i], NULL);
    catching = false;
}

void signals_restore(void) {
    signals_stop_catching();
    sigaction(SIGXFSZ, &given_for_file_size, NULL);
    signals_resume();
}

void signals_defer(void) {
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(caught); i++)
        sigaddset(&set, caught[i]);
    sigprocmask(SIG_BLOCK, &set, deferring ? NULL : &given_mask);
    deferring = true;
}

void signals_resume(void) {
    if (deferring)
        sigprocmask(SIG_SETMASK, &given_mask, NULL);
    deferring = false;
}

void signals_unblock(void) {
    sigset_t set = given_mask;
    sigdelset(&set, SIGCHLD);
    sigdelset(&set, SIGALRM);
    sigdelset(&set, SIGNAL_TO_GIVE_WAY);
    sigprocmask(SIG_SETMASK, &set, NULL);
    deferring = false;
}

int signals_mirror(int wait_status) {
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    /* Our own core would overwrite the compiler's. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    kill(getpid(), number);
    return 128 + number;
}
