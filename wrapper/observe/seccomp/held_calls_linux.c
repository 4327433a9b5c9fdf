#include "wrapper/observe/seccomp/held_calls.h"

#ifdef __linux__

#include "cache/util/clock.h"
#include "cache/util/paths.h"
#include "wrapper/observe/seccomp/syscalls.h"
#include "wrapper/observe/seccomp/tracee.h"
#include "wrapper/process/signals.h"
#include "wrapper/process/tuning.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const char shell[] = "/bin/sh";

/* A list of strings in the memory of the process. */
struct words {
    struct strvec list;
    uint64_t longest_address;
    size_t longest_size;
};

static bool read_words(struct arena *arena, pid_t pid, uint64_t at, struct words *words) {
    *words = (struct words){0};
    for (uint64_t address; tracee_read(pid, at, &address, sizeof address); at += sizeof address) {
        const char *word = address ? tracee_read_text(arena, pid, address) : NULL;
        if (!word)
            return !address;
        strvec_push(arena, &words->list, word);
        /* The first argument may be the program's path too. */
        if (words->list.count > 1 && strlen(word) > words->longest_size) {
            words->longest_address = address;
            words->longest_size = strlen(word);
        }
    }
    return false;
}

static uint64_t hash_of_words(struct arena *arena, struct strvec words) {
    const char *text = strvec_join(arena, words, '\n');
    return hash_of(text, strlen(text), 0);
}

/* A listener cannot change a call, but it can change what the call points to. So the process is
 * made to execute a shell that runs `script`. With no script, this only checks that it could be. */
static bool replace_program(const struct seccomp_notif *request, const struct words *argv,
                            const char *script) {
    static const char start[] = "sh\0-c";
    pid_t pid = (pid_t)request->pid;
    uint64_t room = argv->longest_address;
    uint64_t list[] = {room, room + sizeof "sh", room + sizeof start, 0};
    char path[sizeof shell];
    if (!script)
        return argv->list.count + 1 >= COUNT(list) &&
               argv->longest_size >= sizeof start + sizeof "exit 255" &&
               tracee_read(pid, request->data.args[0], path, sizeof path) &&
               !memchr(path, '\0', sizeof path - 1) &&
               tracee_write(pid, request->data.args[0], path, sizeof path);
    return argv->longest_size >= sizeof start + strlen(script) &&
           tracee_write(pid, room, start, sizeof start) &&
           tracee_write(pid, list[2], script, strlen(script) + 1) &&
           tracee_write(pid, request->data.args[1], list, sizeof list) &&
           tracee_write(pid, request->data.args[0], shell, sizeof shell);
}

static const char *script_to_end_as(struct arena *arena, int status) {
    return WIFSIGNALED(status) ? arena_format(arena, "ulimit -c 0;kill -%d $$", WTERMSIG(status))
                               : arena_format(arena, "exit %d", WEXITSTATUS(status));
}

static _Noreturn void run_stage(const struct handover *handover, const struct stage_call *call,
                                int fd) {
    static jmp_buf exhausted;
    static struct arena arena = {.on_exhaustion = &exhausted};
    struct report report = {0};
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signals_stop_catching();
    if (setjmp(exhausted))
        _exit(1);
    if (!handover->run(handover, &arena, call, &report))
        report.ending = ENDING_NO_OBSERVER;
    struct bytes message = report_encode(&arena, &report);
    _exit(!write_all(fd, message.data, message.size));
}

static struct held_call *call_of(struct held_calls *held, pid_t pid) {
    for (size_t i = 0; i < MOST_HELD_CALLS; i++)
        if ((pid_t)held->calls[i].request.pid == pid)
            return &held->calls[i];
    return NULL;
}

static const char *folder_of(const struct held_calls *held, const struct held_call *call) {
    return arena_format(held->policy->arena, "%s-%td", held->folder_prefix, call - held->calls);
}

/* The stage is tuned for itself, and its key has the variables that the user set. */
static struct strvec untuned(const struct policy *policy, struct strvec variables) {
    const char *preload = policy->preload.variable;
    struct strvec own = {0};
    for (size_t i = 0; i < variables.count; i++) {
        const char *variable = tuning_undo_variable(variables.items[i]);
        if (variable && !(preload && !strcmp(variable, preload)))
            strvec_push(policy->arena, &own, variable);
    }
    return own;
}

static bool hold(struct held_calls *held, const struct seccomp_notif *request,
                 struct stage_call *stage, const struct words *argv) {
    struct arena *arena = held->policy->arena;
    struct held_call *call = call_of(held, 0);
    struct words variables;
    const char *cwd = process_entry(arena, stage->pid, "cwd");
    if (!call || !cwd || !same_file_at(cwd, ".") || access(shell, X_OK) != 0 ||
        !replace_program(request, argv, NULL) ||
        !read_words(arena, stage->pid, request->data.args[2], &variables))
        return false;
    stage->variables = untuned(held->policy, variables.list);
    stage->is_repeat = held->policy->is_repeat;
    stage->folder = folder_of(held, call);
    *call = (struct held_call){*request, hash_of_words(arena, argv->list), -1,
                               create_scratch(arena), clock_wall_ns()};
    if (call->report >= 0 && (call->runner = fork()) == 0)
        run_stage(held->handover, stage, call->report);
    if (call->runner > 0)
        return true;
    close_fd(&call->report);
    *call = (struct held_call){0};
    return false;
}

/* What a stage leaves at fixed names needs more work than the compiler's own outputs do. */
static void note_decline(struct policy *policy) {
    if (policy->fixed && !policy->fixed_only)
        policy->observations.rerun = RERUN_AT_REAL_NAMES;
}

bool held_calls_take(struct held_calls *held, const struct seccomp_notif *request) {
    if (!held->handover || request->data.nr != SYS_execve ||
        !syscalls_are_native(request->data.arch))
        return false;
    struct policy *policy = held->policy;
    struct stage_call stage = {(pid_t)request->pid, .programs = policy->observations.programs};
    struct held_call *known = call_of(held, stage.pid);
    /* A call starts again after its process has been stopped and continued. */
    if (known) {
        bool is_held = known->runner;
        known->request = is_held ? *request : (struct seccomp_notif){0};
        return is_held;
    }
    struct words argv;
    const char *path = tracee_read_text(policy->arena, stage.pid, request->data.args[0]);
    stage.path = path ? to_real(policy->arena, policy->fixed, path) : "";
    if (access(stage.path, X_OK) != 0 ||
        !read_words(policy->arena, stage.pid, request->data.args[1], &argv))
        return false;
    stage.argv = argv.list;
    if (!held->handover->wants(&stage, policy->memo))
        return false;
    bool is_held = hold(held, request, &stage, &argv);
    if (!is_held)
        note_decline(policy);
    return is_held;
}

static bool is_newer(const struct stat *status, int64_t time_ns) {
    return !S_ISDIR(status->st_mode) &&
           status->st_ctim.tv_sec * NS_PER_SECOND + status->st_ctim.tv_nsec > time_ns;
}

/* The recorder looks at each path anew, a moment after the stage did. */
static void adopt_fact(struct policy *policy, const struct fact *fact, int64_t started_ns) {
    struct look look;
    record_ask(policy->recorder, fact->path, fact->asks, true);
    look_at(AT_FDCWD, fact->path, &look);
    if (!look.target_error != (fact->kind != FACT_ABSENT) || is_newer(&look.entry, started_ns) ||
        is_newer(&look.target, started_ns))
        policy_refuse(policy, REASON_INPUT_CHANGED, fact->path, false);
}

static void add_totals(struct observations *observations, const struct stage_totals *theirs) {
    struct stage_totals *ours = &observations->stages;
    ours->count += theirs->count;
    ours->hits += theirs->hits;
    ours->events |= theirs->events;
    ours->text_size += theirs->text_size;
    if (ours->text_hash && theirs->text_hash && ours->text_hash != theirs->text_hash)
        ours->events |= STAGE_TEXTS_DIFFER;
    if (theirs->text_hash)
        ours->text_hash = theirs->text_hash;
    /* Only one id can be checked for whether it may be used elsewhere. */
    if (*theirs->random_id && *ours->random_id)
        observations->real_names = ~0U;
    if (*theirs->random_id)
        memcpy(ours->random_id, theirs->random_id, sizeof ours->random_id);
}

static void adopt(struct policy *policy, const struct report *report, int64_t started_ns) {
    struct observations *ours = &policy->observations;
    const struct observations *theirs = &report->observations;
    const struct recording *recording = &report->recording;
    for (size_t i = 0; i < recording->effect_count; i++)
        record_others_write(policy->recorder, recording->effects[i].path,
                            !recording->effects[i].suits_plain,
                            recording->effects[i].suits_any_file);
    if (report->bypass.reason)
        policy_refuse(policy, report->bypass.reason, report->bypass.subject, false);
    for (size_t i = 0; i < recording->fact_count && !policy->bypass.reason; i++)
        adopt_fact(policy, &recording->facts[i], started_ns);
    ours->read_processor |= theirs->read_processor;
    ours->real_names |= theirs->real_names;
    add_totals(ours, &theirs->stages);
}

static void conclude(struct held_calls *held, struct held_call *call) {
    struct policy *policy = held->policy;
    struct arena *arena = policy->arena;
    struct buffer message = {.arena = arena};
    struct report report;
    struct words argv;
    held->handover->remove_folder(arena, folder_of(held, call));
    if (lseek(call->report, 0, SEEK_SET) != 0 || !read_rest(call->report, &message, INT_MAX) ||
        !report_decode(arena, buffer_bytes(&message), &report)) {
        note_decline(policy);
    } else if (report.ending != ENDING_RAN) {
        if (report.observations.rerun)
            note_decline(policy);
    } else {
        adopt(policy, &report, call->started_ns);
        /* The process may have been killed meanwhile, and its number given to another. */
        if (!read_words(arena, (pid_t)call->request.pid, call->request.data.args[1], &argv) ||
            hash_of_words(arena, argv.list) != call->words_hash ||
            !replace_program(&call->request, &argv, script_to_end_as(arena, report.wait_status)))
            note_decline(policy);
    }
    close_fd(&call->report);
}

bool held_calls_settle(struct held_calls *held, pid_t child, struct seccomp_notif *request) {
    for (size_t i = 0; held->handover && i < MOST_HELD_CALLS; i++) {
        struct held_call *call = &held->calls[i];
        if (call->runner != child)
            continue;
        call->runner = 0;
        conclude(held, call);
        *request = call->request;
        return true;
    }
    return false;
}

#endif
