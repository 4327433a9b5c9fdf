#include "wrapper/process/monitor.h"

#include "cache/util/clock.h"
#include "wrapper/process/process.h"
#include "wrapper/process/signals.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef __WALL
#define __WALL 0
#endif

/* A signal to the whole group has reached the program already, and a second one would cut its
 * cleaning up short. So unless the wrapper alone got it, the program gets a moment first. */
enum { GRACE_MS = 50 };

enum { MOST_AT_ONCE = 4096 };

struct monitor {
    struct arena *arena;
    const struct launch *launch;
    struct interceptor *interceptor; /* NULL if the program is not observed. */
    struct recorder *recorder;       /* In that case, knows only of its output. */
    struct report report;
    int wrapper, signals, socket;
    pid_t root; /* 0 once it has ended. */
    bool has_children, abandoned;
    bool awaits;      /* The program has ended, and its children are given a moment to. */
    bool has_written; /* The first byte for the wrapper. */
    uint64_t started_ns;
    uint64_t forward_at; /* When to pass a signal on, or 0. */
};

static _Noreturn void become_program(const struct monitor *monitor, int socket) {
    const struct launch *launch = monitor->launch;
    if (launch->capture)
        capture_redirect(launch->capture);
    /* A question of ccshim's own must not take the input of the step that follows. */
    if (launch->capture && launch->capture->private)
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    if (monitor->interceptor && !monitor->interceptor->install(monitor->interceptor, socket))
        _exit(1);
    int error = run_exec(monitor->arena, launch);
    write_all(socket, &error, sizeof error);
    _exit(127);
}

static enum ending start(struct monitor *monitor) {
    int ends[2];
    if (monitor->signals < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return ENDING_NO_RESOURCES;
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        become_program(monitor, ends[1]);
    }
    close(ends[1]);
    monitor->socket = ends[0];
    if (child < 0)
        return ENDING_NO_RESOURCES;
    monitor->root = child;
    monitor->has_children = true;
    if (monitor->interceptor &&
        !monitor->interceptor->attach(monitor->interceptor, child, monitor->socket))
        return ENDING_NO_OBSERVER;
    return ENDING_RAN;
}

static void write_first_byte(struct monitor *monitor, char byte) {
    if (monitor->has_written)
        return;
    monitor->has_written = true;
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    write_all(monitor->wrapper, &byte, 1);
}

static void take_status(struct monitor *monitor, pid_t pid, int status) {
    struct interceptor *interceptor = monitor->interceptor;
    if (pid == monitor->root && !WIFSTOPPED(status)) {
        monitor->report.wait_status = status;
        monitor->root = 0;
    }
    if (interceptor)
        interceptor->note_status(interceptor, pid, status);
    if (interceptor && interceptor->reads_input && WIFSTOPPED(status))
        write_first_byte(monitor, MONITOR_PROMPTS);
}

static void reap(struct monitor *monitor) {
    int status;
    pid_t pid;
    for (int taken = 0; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0; taken++) {
        take_status(monitor, pid, status);
        /* Busy tracees could keep this loop going for ever. One more SIGCHLD brings us back. */
        if (taken == MOST_AT_ONCE && kill(getpid(), SIGCHLD) == 0)
            break;
    }
    monitor->has_children = pid >= 0;
}

static void signal_tree(const struct monitor *monitor, int signal_number) {
    if (!process_signal_descendants(signal_number) && monitor->root)
        kill(monitor->root, signal_number);
}

static void kill_tree(struct monitor *monitor) {
    enum { PATIENCE_MS = 2000 };
    for (uint64_t deadline = clock_steady_ms() + PATIENCE_MS;
         monitor->has_children && clock_steady_ms() < deadline; reap(monitor)) {
        signal_tree(monitor, SIGKILL);
        clock_sleep_us(200);
    }
}

/* No observer knows its temporary files, so the compiler gets a moment to remove them itself. */
static void let_clean_up(struct monitor *monitor) {
    enum { PATIENCE_MS = 200 };
    signal_tree(monitor, SIGTERM);
    signal_tree(monitor, SIGCONT);
    for (uint64_t deadline = clock_steady_ms() + PATIENCE_MS;
         monitor->root && clock_steady_ms() < deadline; reap(monitor))
        clock_sleep_us(500);
}

/* Every call is seen here before it takes effect, so none can slip in after this check. */
static void give_way(struct monitor *monitor) {
    struct interceptor *interceptor = monitor->interceptor;
    reap(monitor);
    if (!monitor->root || monitor->has_written || monitor->report.interrupted_by ||
        monitor->report.ending != ENDING_RAN)
        return;
    if (interceptor && !interceptor->can_repeat(interceptor)) {
        write_first_byte(monitor, MONITOR_REFUSES);
        return;
    }
    monitor->report.ending = ENDING_GAVE_WAY;
    if (interceptor)
        kill_tree(monitor);
    else
        let_clean_up(monitor);
}

static void take_signals(struct monitor *monitor) {
    bool from_wrapper;
    for (int number; (number = signals_next(&from_wrapper));) {
        if (number == SIGNAL_TO_GIVE_WAY && from_wrapper)
            give_way(monitor);
        if (number == SIGCHLD || number == SIGNAL_TO_GIVE_WAY || !monitor->root)
            continue;
        monitor->report.interrupted_by = number;
        if (!monitor->forward_at)
            monitor->forward_at = clock_steady_ms() + (from_wrapper ? 0 : GRACE_MS);
    }
    if (monitor->forward_at && clock_steady_ms() >= monitor->forward_at) {
        monitor->forward_at = 0;
        signal_tree(monitor, monitor->report.interrupted_by);
    }
    reap(monitor);
}

/* A poll before each call would add a fifth to the cost of observing, so calls are read
 * directly for as long as no signal comes. The ticker bounds the wait for any other event. */
static void serve_burst(struct interceptor *interceptor) {
    signals_interrupt_waits(true);
    while (!signals_pending() && interceptor->answer(interceptor))
        ;
    signals_interrupt_waits(false);
}

/* The same for calls that arrive through waitpid, which also saves a SIGCHLD at each stop. */
static void trace_burst(struct monitor *monitor) {
    const struct interceptor *interceptor = monitor->interceptor;
    int status;
    pid_t pid;
    signals_mute_stops(true);
    signals_interrupt_waits(true);
    while (monitor->root && interceptor->uses_wait && !interceptor->must_stop &&
           !signals_pending() && (pid = waitpid(-1, &status, __WALL)) > 0)
        take_status(monitor, pid, status);
    signals_interrupt_waits(false);
    signals_mute_stops(false);
    reap(monitor);
}

static void serve_once(struct monitor *monitor) {
    struct interceptor *interceptor = monitor->interceptor;
    struct pollfd fds[] = {{interceptor ? interceptor->fd : -1, POLLIN, 0},
                           {monitor->signals, POLLIN, 0},
                           {monitor->wrapper, 0, 0}};
    int ready = poll(fds, COUNT(fds), monitor->forward_at || monitor->awaits ? GRACE_MS / 4 : -1);
    if (fds[1].revents || !ready)
        take_signals(monitor);
    if (fds[2].revents)
        monitor->abandoned = true;
    else if (interceptor && interceptor->uses_wait)
        trace_burst(monitor);
    else if (!interceptor || fds[1].revents)
        return;
    else if (fds[0].revents & POLLIN)
        serve_burst(interceptor);
    else if (fds[0].revents)
        close_fd(&interceptor->fd);
}

static uint64_t peak_memory(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
#ifdef __APPLE__
    return (uint64_t)usage.ru_maxrss;
#else
    return (uint64_t)usage.ru_maxrss * 1024;
#endif
}

static void conclude(struct monitor *monitor) {
    struct report *report = &monitor->report;
    bool cut_short = monitor->root || report->ending == ENDING_GAVE_WAY ||
                     (report->interrupted_by && report->wait_status);
    report->duration_us = (clock_steady_ns() - monitor->started_ns) / NS_PER_US;
    if (cut_short)
        kill_tree(monitor);
    else if (recv(monitor->socket, &report->error, sizeof report->error, MSG_DONTWAIT) > 0)
        report->ending = ENDING_NO_EXEC;
    report->has_survivors = monitor->has_children;
    report->peak_memory = peak_memory();
    if (report->interrupted_by)
        refuse(&report->bypass, REASON_INTERRUPTED, NULL);
    if (report->has_survivors)
        refuse(&report->bypass, REASON_SURVIVOR, NULL);
    if (!cut_short)
        write_first_byte(monitor, MONITOR_REPORTS);
    if (monitor->interceptor)
        monitor->interceptor->finish(monitor->interceptor, report, cut_short);
    else if (cut_short)
        recorder_undo(monitor->recorder);
}

/* Holds none of the caller's pipes or locks meanwhile, so that no build waits for it. */
static void serve_survivors(struct monitor *monitor) {
    const int kept[] = {monitor->interceptor->fd, monitor->signals, signals_writer()};
    close_all_but(kept, COUNT(kept));
    monitor->wrapper = -1;
    monitor->interceptor->release(monitor->interceptor);
    while (monitor->has_children)
        serve_once(monitor);
}

static void await_orphans(struct monitor *monitor) {
    enum { PATIENCE_MS = 5000 };
    const struct interceptor *interceptor = monitor->interceptor;
    uint64_t deadline = clock_steady_ms() + PATIENCE_MS;
    monitor->awaits = true;
    while (!monitor->root && monitor->has_children && interceptor && interceptor->awaits_orphans &&
           !interceptor->must_stop && !monitor->abandoned && !monitor->report.interrupted_by &&
           clock_steady_ms() < deadline)
        serve_once(monitor);
    monitor->awaits = false;
}

static void supervise(struct monitor *monitor) {
    while (monitor->root && monitor->report.ending == ENDING_RAN && !monitor->abandoned &&
           !(monitor->interceptor && monitor->interceptor->must_stop))
        serve_once(monitor);
    await_orphans(monitor);
    conclude(monitor);
}

static void note_output(struct monitor *monitor, struct memo *memo) {
    static struct bypass ignored;
    const struct launch *launch = monitor->launch;
    monitor->recorder = recorder_new(monitor->arena, memo, launch->cwd, &ignored);
    recorder_expect_output(monitor->recorder, launch->output);
    if (launch->output)
        record_write(monitor->recorder, launch->output, O_CREAT | O_TRUNC, true);
}

static void begin(struct monitor *monitor, struct memo *memo) {
    const struct launch *launch = monitor->launch;
    struct report *report = &monitor->report;
    monitor->started_ns = clock_steady_ns();
    report->started_ns = clock_wall_ns();
    if (monitor->interceptor)
        monitor->interceptor->begin(monitor->interceptor, monitor->arena, memo);
    else
        note_output(monitor, memo);
    process_adopt_orphans();
    report->ending = start(monitor);
    if (launch->capture)
        capture_close_channels(launch->capture);
    signals_catch_give_way();
    signals_unblock();
}

/* With no report, the wrapper runs the program again. */
static void survive_exhaustion(struct monitor *monitor) {
    signals_interrupt_waits(false);
    signals_mute_stops(false);
    if (!monitor->interceptor || !monitor->interceptor->survive_exhaustion(monitor->interceptor)) {
        kill_tree(monitor);
        _exit(1);
    }
    monitor->report.recording = (struct recording){0};
    reap(monitor);
}

_Noreturn void monitor_main(const struct launch *launch, int fd) {
    static struct monitor monitor;
    static jmp_buf exhausted;
    static struct arena arena = {.on_exhaustion = &exhausted};
    static struct folder folder;
    static struct memo memo;
    folder = *launch->memo->folder;
    folder.arena = &arena;
    memo = *launch->memo;
    memo.folder = &folder;
    monitor = (struct monitor){.arena = &arena,
                               .launch = launch,
                               .interceptor = launch->interceptor,
                               .wrapper = fd,
                               .signals = signals_catch()};
    if (setjmp(exhausted))
        survive_exhaustion(&monitor);
    else
        begin(&monitor, &memo);
    supervise(&monitor);
    struct bytes message = report_encode(&arena, &monitor.report);
    write_first_byte(&monitor, MONITOR_REPORTS);
    write_all(fd, message.data, message.size);
    if (monitor.has_children && launch->interceptor)
        serve_survivors(&monitor);
    _exit(0);
}
