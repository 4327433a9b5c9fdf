#include "wrapper/observe/seccomp/hooks.h"

#ifdef __linux__

#include "wrapper/args/words.h"
#include "wrapper/compiler/jobserver.h"
#include "wrapper/observe/seccomp/listener.h"
#include "wrapper/observe/seccomp/tracer.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct hooks {
    struct interceptor base; /* First, so that a pointer to it is a pointer to this. */
    struct policy policy;
    struct listener listener;
    struct tracer tracer;
    struct held_calls held;
    enum tuning tuning;
    bool allows_siblings;
};

static void update(struct hooks *hooks) {
    hooks->base.uses_wait = hooks->policy.is_traced && !hooks->tracer.released;
    hooks->base.must_stop =
        hooks->listener.broken || hooks->tracer.broken || hooks->policy.observations.rerun;
    hooks->base.awaits_orphans =
        program_has(hooks->policy.observations.programs, PROGRAM_LEAVES_CHILD);
    hooks->base.reads_input = hooks->policy.observations.reads_input;
}

static void begin(struct interceptor *self, struct arena *arena, struct memo *memo) {
    struct hooks *hooks = (struct hooks *)self;
    hooks->policy.arena = hooks->policy.redirect.arena = arena;
    hooks->policy.memo = memo;
    hooks->listener.policy = hooks->tracer.policy = hooks->held.policy = &hooks->policy;
    hooks->listener.held = hooks->tracer.held = &hooks->held;
    policy_start(&hooks->policy);
    hooks->policy.bypass = (struct bypass){0};
    if (hooks->allows_siblings)
        recorder_allow_siblings(hooks->policy.recorder);
    if (hooks->tuning)
        preload_start(&hooks->policy, hooks->tuning == TUNING_MEMORY);
    update(hooks);
}

/* A traced child waits for one byte, which says that the tracer is attached. */
static bool install(struct interceptor *self, int socket) {
    const struct hooks *hooks = (struct hooks *)self;
    if (!hooks->policy.is_traced)
        return listener_install(&hooks->listener, socket);
    char go;
    ssize_t got;
    /* Under gVisor, attaching interrupts the wait. */
    do
        got = recv(socket, &go, 1, 0);
    while (got < 0 && errno == EINTR);
    return got == 1;
}

static bool attach(struct interceptor *self, pid_t child, int socket) {
    struct hooks *hooks = (struct hooks *)self;
    if (hooks->policy.is_traced)
        return tracer_attach(&hooks->tracer, child) && write_all(socket, "", 1);
    bool attached = listener_attach(&hooks->listener, socket);
    self->fd = hooks->listener.fd;
    return attached;
}

static bool answer(struct interceptor *self) {
    struct hooks *hooks = (struct hooks *)self;
    bool goes_on = listener_answer(&hooks->listener);
    update(hooks);
    return goes_on;
}

static void note_status(struct interceptor *self, pid_t pid, int wait_status) {
    struct hooks *hooks = (struct hooks *)self;
    struct seccomp_notif request;
    if (hooks->listener.policy)
        preload_report(&hooks->policy);
    bool ran_stage = !WIFSTOPPED(wait_status) && held_calls_settle(&hooks->held, pid, &request);
    if (ran_stage && hooks->policy.is_traced)
        tracer_resume_call(&hooks->tracer, (pid_t)request.pid);
    else if (ran_stage)
        listener_respond(&hooks->listener, &request);
    else if (WIFSTOPPED(wait_status))
        tracer_resume(&hooks->tracer, pid, wait_status);
    else if (self->uses_wait)
        unknowns_forget(&hooks->policy.unknowns, pid);
    update(hooks);
}

static void finish(struct interceptor *self, struct report *report, bool was_cut_short) {
    struct hooks *hooks = (struct hooks *)self;
    struct policy *policy = &hooks->policy;
    if ((hooks->listener.broken || hooks->tracer.broken) && report->ending != ENDING_NO_EXEC)
        report->ending = ENDING_NO_OBSERVER;
    if (report->bypass.reason)
        refuse(&policy->bypass, report->bypass.reason, NULL);
    policy->observations.had_side_effect |= policy->is_traced && report->has_survivors;
    if (!was_cut_short) {
        preload_report(policy);
        preload_update(policy, true);
    }
    if (was_cut_short)
        policy_undo(policy);
    else
        policy_finish(policy, !report->wait_status, &report->recording);
    if (policy->fixed && policy->bypass.reason)
        recorder_list_writes(policy->recorder, &report->recording);
    report->observations = policy->observations;
    report->bypass = policy->bypass;
}

static void release(struct interceptor *self) {
    struct hooks *hooks = (struct hooks *)self;
    hooks->listener.policy = NULL;
    tracer_release(&hooks->tracer);
    update(hooks);
}

/* A program that has started under the tracer goes on unobserved, and only its ending is reported.
 * Any other has had no effect. */
static bool survive_exhaustion(struct interceptor *self) {
    struct hooks *hooks = (struct hooks *)self;
    struct policy *policy = &hooks->policy;
    /* After a second time, the wrapper must treat the step as killed. */
    if (policy->bypass.reason == REASON_NO_RESOURCES)
        (void)raise(SIGKILL);
    /* Released, it would find nothing at its fixed names. */
    hooks->tracer.has_started &= !policy->fixed;
    if (hooks->tracer.has_started) {
        tracer_release(&hooks->tracer);
        arena_release(policy->arena);
        *policy = (struct policy){.arena = policy->arena, .memo = policy->memo, .cwd = policy->cwd};
        policy->bypass.reason = REASON_NO_RESOURCES;
        policy_start(policy);
        policy->is_traced = true;
        policy->observations.had_side_effect = policy->observations.was_released = true;
    }
    hooks->tracer.released = true;
    update(hooks);
    return hooks->tracer.has_started;
}

/* An LTO link that is killed would never give back the job slots that it has taken from make. */
static bool can_repeat(struct interceptor *self) {
    const struct policy *policy = &((struct hooks *)self)->policy;
    const struct observations *seen = &policy->observations;
    return !seen->had_side_effect && !seen->reads_input && !seen->was_released &&
           !(program_has(seen->programs, PROGRAM_LTO_HELPER) && jobserver_is_offered()) &&
           recorder_can_undo(policy->recorder);
}

void run_intercepted(struct arena *arena, struct launch launch, const struct policy *policy,
                     struct report *report) {
    struct hooks hooks = {.base = {begin, install, attach, answer, note_status, finish, release,
                                   survive_exhaustion, can_repeat,
                                   .can_restart = !policy->is_traced, .fd = -1},
                          .policy = *policy,
                          .listener.fd = -1};
    /* A script could read the variables that tuning sets. */
    hooks.tuning = launch.tuning = policy->is_traced ? TUNING_OFF : launch.tuning;
    hooks.allows_siblings = launch.allows_siblings;
    hooks.policy.cwd = launch.cwd;
    hooks.policy.output = launch.output;
    hooks.policy.fixed = launch.fixed;
    hooks.policy.argv = launch.argv;
    hooks.policy.stdin_is_keyed = launch.stdin_fd >= 0;
    if ((hooks.held.handover = launch.handover))
        hooks.held.folder_prefix =
            unique_name(arena, path_join(arena, temporary_directory(), "ccshim-"));
    if (launch.handover && policy->is_parallel) {
        launch.argv = WORDS(arena, launch.argv.items[0], launch.handover->parallel_flag);
        strvec_extend(arena, &launch.argv,
                      (struct strvec){hooks.policy.argv.items + 1, hooks.policy.argv.count - 1});
    }
    launch.interceptor = &hooks.base;
    run_program(arena, &launch, report);
}

#endif
