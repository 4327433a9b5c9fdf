#include "wrapper/process/monitor.h"

#include "cache/util/clock.h"
#include "wrapper/observe/seccomp/intercept.h"
#include "wrapper/observe/seccomp/tracer.h"
#include "wrapper/process/process.h"
#include "wrapper/process/signals.h"

#include <errno.h>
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
    struct policy policy;
    struct intercept intercept;
    struct tracer tracer;
    struct report report;
    int wrapper, signals, socket;
    pid_t root; /* 0 once it has ended. */
    bool has_children, abandoned;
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
    char go;
    if ((launch->method == METHOD_LISTEN && !intercept_install(&monitor->intercept, socket)) ||
        (launch->method == METHOD_TRACE && recv(socket, &go, 1, 0) != 1))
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
    enum method method = monitor->launch->method;
    if ((method == METHOD_LISTEN && !intercept_attach(&monitor->intercept, monitor->socket)) ||
        (method == METHOD_TRACE &&
         !(tracer_attach(&monitor->tracer, child) && write_all(monitor->socket, "", 1))))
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
    if (WIFSTOPPED(status)) {
        tracer_resume(&monitor->tracer, pid, status);
        if (monitor->policy.observations.reads_input)
            write_first_byte(monitor, MONITOR_PROMPTS);
        return;
    }
    if (pid == monitor->root) {
        monitor->report.wait_status = status;
        monitor->root = 0;
    }
    if (monitor->policy.is_traced && !monitor->tracer.released)
        unknowns_forget(&monitor->policy.unknowns, pid);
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
    if (monitor->root)
        kill(monitor->root, signal_number);
    process_signal_descendants(signal_number, monitor->root);
}

static void kill_tree(struct monitor *monitor) {
    enum { PATIENCE_MS = 2000 };
    for (uint64_t deadline = clock_steady_ms() + PATIENCE_MS;
         monitor->has_children && clock_steady_ms() < deadline; reap(monitor)) {
        signal_tree(monitor, SIGKILL);
        clock_sleep_us(200);
    }
}

static void take_signals(struct monitor *monitor) {
    bool from_wrapper;
    for (int number; (number = signals_next(&from_wrapper));) {
        if (number == SIGCHLD || !monitor->root)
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

/* A poll before each call would add a fifth to the cost of observing, so the listener is read
 * directly for as long as no signal comes. The ticker bounds the wait for any other event. */
static void serve_burst(struct monitor *monitor) {
    struct intercept *intercept = &monitor->intercept;
    signals_interrupt_waits(true);
    while (!signals_pending() && intercept_answer(intercept))
        ;
    signals_interrupt_waits(false);
}

/* The same for the tracer, which is also spared a SIGCHLD at each stop. */
static void trace_burst(struct monitor *monitor) {
    const struct tracer *tracer = &monitor->tracer;
    int status;
    pid_t pid;
    signals_mute_stops(true);
    signals_interrupt_waits(true);
    while (monitor->root && !tracer->released && !tracer->broken && !signals_pending() &&
           (pid = waitpid(-1, &status, __WALL)) > 0)
        take_status(monitor, pid, status);
    signals_interrupt_waits(false);
    signals_mute_stops(false);
    reap(monitor);
}

static void serve_once(struct monitor *monitor) {
    struct pollfd fds[] = {{monitor->intercept.fd, POLLIN, 0},
                           {monitor->signals, POLLIN, 0},
                           {monitor->wrapper, 0, 0}};
    int ready = poll(fds, COUNT(fds), monitor->forward_at ? GRACE_MS / 4 : -1);
    if (fds[1].revents || !ready)
        take_signals(monitor);
    if (fds[2].revents)
        monitor->abandoned = true;
    else if (monitor->policy.is_traced && !monitor->tracer.released)
        trace_burst(monitor);
    else if (fds[1].revents)
        return;
    else if (fds[0].revents & POLLIN)
        serve_burst(monitor);
    else if (fds[0].revents)
        close_fd(&monitor->intercept.fd);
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
    struct policy *policy = &monitor->policy;
    bool cut_short = monitor->root || (report->interrupted_by && report->wait_status);
    if (monitor->intercept.broken || monitor->tracer.broken)
        report->ending = ENDING_NO_OBSERVER;
    report->duration_us = (clock_steady_ns() - monitor->started_ns) / NS_PER_US;
    if (cut_short) {
        kill_tree(monitor);
        policy_undo(policy);
    } else if (recv(monitor->socket, &report->error, sizeof report->error, MSG_DONTWAIT) > 0) {
        report->ending = ENDING_NO_EXEC;
    }
    report->has_survivors = monitor->has_children;
    report->peak_memory = peak_memory();
    if (report->interrupted_by)
        refuse(&policy->bypass, REASON_INTERRUPTED, NULL);
    if (report->has_survivors)
        refuse(&policy->bypass, REASON_SURVIVOR, NULL);
    policy->observations.had_side_effect |= policy->is_traced && report->has_survivors;
    if (!cut_short && monitor->launch->method != METHOD_NONE)
        policy_finish(policy, !report->wait_status, &report->recording);
    report->observations = policy->observations;
    report->bypass = policy->bypass;
}

/* Both ends are one program, so structures travel as they are, followed by their strings. */
static struct bytes encode(struct arena *arena, const struct report *report) {
    const struct recording *recording = &report->recording;
    struct buffer message = {.arena = arena};
    buffer_reserve(&message, recording->fact_count * (sizeof(struct fact) + 64));
    put_bytes(&message, (struct bytes){(const char *)report, sizeof *report});
    put_string(&message, report->bypass.subject ? report->bypass.subject : "");
    for (size_t i = 0; i < recording->fact_count; i++) {
        put_bytes(&message,
                  (struct bytes){(const char *)&recording->facts[i], sizeof(struct fact)});
        put_string(&message, recording->facts[i].path);
    }
    for (size_t i = 0; i < recording->effect_count; i++) {
        const struct effect *effect = &recording->effects[i];
        put_bytes(&message, (struct bytes){(const char *)effect, sizeof *effect});
        put_string(&message, effect->path);
    }
    return buffer_bytes(&message);
}

static const char *get_structure(struct reader *reader, void *into, size_t size) {
    struct bytes bytes = get_bytes(reader);
    if (bytes.size == size)
        memcpy(into, bytes.data, size);
    return get_string(reader);
}

bool monitor_decode(struct arena *arena, struct bytes message, struct report *report) {
    struct reader reader =
        reader_of(message.size ? (struct bytes){message.data + 1, message.size - 1} : message);
    struct recording *recording = &report->recording;
    *report = (struct report){0};
    const char *subject = get_structure(&reader, report, sizeof *report);
    report->bypass.subject = *subject ? subject : NULL;
    recording->facts = ARENA_NEW(arena, struct fact, recording->fact_count);
    recording->effects = ARENA_NEW(arena, struct effect, recording->effect_count);
    for (size_t i = 0; i < recording->fact_count; i++) {
        const char *path = get_structure(&reader, &recording->facts[i], sizeof(struct fact));
        recording->facts[i].path = path;
    }
    for (size_t i = 0; i < recording->effect_count; i++) {
        const char *path = get_structure(&reader, &recording->effects[i], sizeof(struct effect));
        recording->effects[i].path = path;
    }
    return !reader.failed;
}

/* Holds none of the caller's pipes or locks meanwhile, so that no build waits for it. */
static void serve_survivors(struct monitor *monitor) {
    const int kept[] = {monitor->intercept.fd, monitor->signals, signals_writer()};
    close_all_but(kept, COUNT(kept));
    monitor->wrapper = -1;
    monitor->intercept.policy = NULL;
    tracer_release(&monitor->tracer);
    while (monitor->has_children)
        serve_once(monitor);
}

static void supervise(struct monitor *monitor) {
    while (monitor->root && monitor->report.ending == ENDING_RAN && !monitor->abandoned &&
           !monitor->intercept.broken && !monitor->tracer.broken &&
           !monitor->policy.observations.rerun)
        serve_once(monitor);
    conclude(monitor);
}

static void begin(struct monitor *monitor) {
    const struct launch *launch = monitor->launch;
    struct report *report = &monitor->report;
    monitor->started_ns = clock_steady_ns();
    report->started_ns = clock_wall_ns();
    policy_start(&monitor->policy);
    if (launch->method == METHOD_NONE && launch->output)
        record_write(monitor->policy.recorder, launch->output, O_CREAT | O_TRUNC, true);
    monitor->policy.bypass = (struct bypass){0};
    process_adopt_orphans();
    report->ending = start(monitor);
    if (launch->capture)
        capture_close_channels(launch->capture);
    signals_unblock();
}

/* A program that has started under the tracer goes on unobserved, and only its ending is reported.
 * Any other has had no effect: with no report, the wrapper runs it again. */
static void survive_exhaustion(struct monitor *monitor) {
    struct policy *policy = &monitor->policy;
    /* After a second time, the wrapper must take the step for killed. */
    if (policy->bypass.reason == REASON_NO_RESOURCES)
        (void)raise(SIGKILL);
    if (!monitor->tracer.has_started) {
        monitor->tracer.released = true;
        kill_tree(monitor);
        _exit(1);
    }
    signals_interrupt_waits(false);
    signals_mute_stops(false);
    tracer_release(&monitor->tracer);
    arena_release(monitor->arena);
    *policy = (struct policy){.arena = policy->arena, .memo = policy->memo, .cwd = policy->cwd};
    policy->bypass.reason = REASON_NO_RESOURCES;
    policy_start(policy);
    policy->observations.had_side_effect = policy->observations.was_released = true;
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
    monitor = (struct monitor){
        .arena = &arena,
        .launch = launch,
        .policy = {.arena = &arena,
                   .memo = &memo,
                   .cwd = launch->cwd,
                   .output = launch->output,
                   .is_traced = launch->method == METHOD_TRACE,
                   .gives_up = launch->gives_up,
                   .stdin_is_keyed = launch->stdin_fd >= 0,
                   .realpath_skip.source = launch->method == METHOD_LISTEN ? launch->source : NULL},
        .intercept = {&monitor.policy, -1, false, false},
        .tracer.policy = &monitor.policy,
        .wrapper = fd,
        .signals = signals_catch(),
    };
    if (launch->redirect)
        monitor.policy.redirect =
            (struct redirect){&arena, launch->redirect->top, launch->redirect->borrowed, {0}};
    if (setjmp(exhausted))
        survive_exhaustion(&monitor);
    else
        begin(&monitor);
    supervise(&monitor);
    struct bytes message = encode(&arena, &monitor.report);
    write_first_byte(&monitor, MONITOR_REPORTS);
    write_all(fd, message.data, message.size);
    if (monitor.has_children && launch->method != METHOD_NONE)
        serve_survivors(&monitor);
    _exit(0);
}
