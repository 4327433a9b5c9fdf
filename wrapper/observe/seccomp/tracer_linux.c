#include "wrapper/observe/seccomp/tracer.h"

#ifdef __linux__

#include "cache/util/clock.h"
#include "wrapper/observe/seccomp/fixed_calls.h"
#include "wrapper/observe/seccomp/tracee.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { CALL_STOP = SIGTRAP | 0x80 };

static void add_tracee(struct tracer *tracer, pid_t pid) {
    *ARENA_PUSH(tracer->policy->arena, tracer->tracees, tracer->tracee_count) = pid;
    unknowns_process(&tracer->policy->unknowns, pid);
}

bool tracer_attach(struct tracer *tracer, pid_t child) {
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK |
                   PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL;
    add_tracee(tracer, child);
    return ptrace(PTRACE_SEIZE, child, 0L, options) == 0 &&
           ptrace(PTRACE_INTERRUPT, child, 0L, 0L) == 0;
}

/* The signal that a stopped process was about to get, or 0. */
static long signal_due(int status) {
    return status >> 16 || WSTOPSIG(status) == CALL_STOP ? 0 : WSTOPSIG(status);
}

void tracer_release(struct tracer *tracer) {
    for (size_t i = 0; i < tracer->tracee_count && !tracer->released; i++)
        if (tracer->tracees[i] != tracer->stopped)
            ptrace(PTRACE_INTERRUPT, tracer->tracees[i], 0L, 0L);
    if (tracer->stopped)
        ptrace(PTRACE_DETACH, tracer->stopped, 0L, 0L);
    tracer->stopped = 0;
    tracer->released = true;
}

/* A process can have only one tracer, so one that a debugger asks for must be free first. */
static void release_now(pid_t pid) {
    enum { PATIENCE_MS = 1000 };
    uint64_t deadline = clock_steady_ms() + PATIENCE_MS;
    while (ptrace(PTRACE_INTERRUPT, pid, 0L, 0L) == 0 && clock_steady_ms() < deadline) {
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)pid, &info, WSTOPPED | WNOHANG | __WALL) == 0 && info.si_pid)
            ptrace(PTRACE_DETACH, pid, 0L, signal_due(info.si_status << 8));
        else
            clock_sleep_us(100);
    }
}

static long next_word(pid_t pid, uint64_t *address) {
    long word = ptrace(PTRACE_PEEKDATA, pid, *address, 0L);
    *address += sizeof word;
    return word;
}

/* The C library reads the clock through the vDSO, with no system call, unless it is not told where
 * that is. A new program's stack holds argc, the arguments, the variables and then that address. */
static bool hide_vdso(pid_t pid) {
    struct call_stop stop;
    if (!tracee_read_stop(pid, true, &stop) || !syscalls_are_native(stop.call.arch))
        return false;
    errno = 0;
    uint64_t at = stop.stack;
    uint64_t count = (uint64_t)next_word(pid, &at);
    at += (count + 1) * sizeof(long);
    while (next_word(pid, &at) && !errno)
        ;
    for (long type; (type = next_word(pid, &at)) != AT_NULL && !errno; at += sizeof(long))
        if (type == AT_SYSINFO_EHDR)
            ptrace(PTRACE_POKEDATA, pid, at - sizeof(long), (long)AT_IGNORE);
    return !errno;
}

static void take_exec(struct tracer *tracer, pid_t pid) {
    struct unknowns *unknowns = &tracer->policy->unknowns;
    tracer->has_started = true;
    policy_exec(tracer->policy, pid);
    if (tracer->policy->fixed)
        fixed_calls_exec(tracer->policy, pid);
    if (unknowns_process(unknowns, pid)->role == RUNS_OTHER && !hide_vdso(pid))
        unknowns_note_call(unknowns, pid, HIDDEN_CLOCK, false);
}

static void set_at_entry(struct tracer *tracer, pid_t pid, bool is_at_entry) {
    table_put(tracer->policy->arena, &tracer->at_entry, VARIABLE_BYTES(pid),
              is_at_entry ? tracer : NULL);
}

static void take_call(struct tracer *tracer, pid_t pid) {
    struct call_stop stop;
    if (!tracee_read_stop(pid, table_get(&tracer->at_entry, VARIABLE_BYTES(pid)), &stop)) {
        tracer->broken |= errno != ESRCH && !tracer->has_started;
        if (errno != ESRCH)
            policy_refuse(tracer->policy, REASON_UNREADABLE, "a call of one of its processes",
                          false);
        return;
    }
    set_at_entry(tracer, pid, stop.point == AT_ENTRY);
    if (stop.point == AT_EXIT)
        shared_end_call(&tracer->policy->shared, pid, stop.result);
    if (stop.point == AT_EXIT && tracer->policy->fixed)
        fixed_calls_leave(tracer->policy, pid, stop.result);
    if (stop.point != AT_ENTRY)
        return;
    struct seccomp_data call = stop.call;
    if (held_calls_take(tracer->held, &(struct seccomp_notif){.pid = (__u32)pid, .data = call})) {
        tracer->stopped = 0;
        return;
    }
    if (tracer->policy->fixed)
        fixed_calls_enter(tracer->policy, pid, stop.stack, &call);
    if (!syscalls_report_traced(tracer->policy, pid, &call))
        tracer->broken |= !tracer->has_started;
    if (call.nr == SYS_ptrace && syscalls_are_native(call.arch) && (pid_t)call.args[1] != pid)
        release_now((pid_t)call.args[1]);
}

static void take_stop(struct tracer *tracer, pid_t pid, int status) {
    int event = status >> 16;
    unsigned long child;
    /* A new process starts with such a stop, and may have the number of one that ended in a call.
     */
    if (event == PTRACE_EVENT_STOP)
        set_at_entry(tracer, pid, false);
    if (WSTOPSIG(status) == CALL_STOP)
        take_call(tracer, pid);
    else if (event == PTRACE_EVENT_EXEC)
        take_exec(tracer, pid);
    else if (event && event != PTRACE_EVENT_STOP &&
             ptrace(PTRACE_GETEVENTMSG, pid, 0L, &child) == 0)
        add_tracee(tracer, (pid_t)child);
}

/* The call is then not made, and the monitor kills the step. */
static bool gives_up(struct policy *policy) {
    struct observations *seen = &policy->observations;
    if (!policy->gives_up ||
        !(policy->bypass.reason || seen->had_side_effect || !program_is_known(seen->programs)))
        return false;
    seen->had_side_effect = seen->was_released = false;
    seen->rerun = RERUN_UNOBSERVED;
    return true;
}

void tracer_resume(struct tracer *tracer, pid_t pid, int status) {
    if (tracer->released) {
        ptrace(PTRACE_DETACH, pid, 0L, signal_due(status));
        return;
    }
    tracer->stopped = pid;
    take_stop(tracer, pid, status);
    if (!tracer->stopped || tracer->broken || gives_up(tracer->policy) ||
        (tracer->policy->fixed && !fixed_calls_may_go_on(tracer->policy)))
        return;
    if (tracer->policy->must_release)
        tracer_release(tracer);
    /* A stop that job control asked for lasts until SIGCONT. */
    else if (status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP)
        ptrace(PTRACE_LISTEN, pid, 0L, 0L);
    else
        ptrace(PTRACE_SYSCALL, pid, 0L, signal_due(status));
    tracer->stopped = 0;
}

void tracer_resume_call(struct tracer *tracer, pid_t pid) {
    set_at_entry(tracer, pid, false);
    tracer_resume(tracer, pid, W_STOPCODE(CALL_STOP));
}

#endif
