#include "wrapper/observe/seccomp/policy.h"

#ifdef __linux__

#include "cache/util/paths.h"
#include "wrapper/compiler/family.h"
#include "wrapper/compiler/jobserver.h"
#include "wrapper/observe/seccomp/fixed_calls.h"
#include "wrapper/observe/seccomp/kernel_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_LINKS = 40, MOST_INTERPRETERS = 5, MOST_INHERITED = 64 };

void policy_start(struct policy *policy) {
    policy->recorder = recorder_new(policy->arena, policy->memo, policy->cwd, &policy->bypass);
    recorder_expect_output(policy->recorder, policy->output);
    recorder_hide_prefix(policy->recorder, policy->redirect.top);
    policy->time_zone = getenv("TZ");
    policy->time_zone_folder = getenv("TZDIR");
    const char *folder = getenv("CCACHE_DIR");
    policy->ccache_folder = folder && *folder ? folder : NULL;
    unknowns_start(&policy->unknowns, policy->arena, policy->memo);
    policy->unknowns.fixed = policy->fixed;
    policy->shared = (struct shared_files){.arena = policy->arena};
    policy->lto_jobs = (struct lto_jobs){.arena = policy->arena};
    policy->jobserver = jobserver_pipe(policy->arena);
    if (policy->is_traced) {
        policy->inherited = ARENA_NEW(policy->arena, struct inherited, MOST_INHERITED);
        policy->inherited_count = process_inherited(policy->inherited, MOST_INHERITED);
    }
}

void policy_refuse(struct policy *policy, enum reason reason, const char *subject, bool disturbed) {
    if (disturbed && !policy->observations.rerun) {
        policy->bypass.reason = REASON_NONE;
        policy->must_release = policy->observations.was_released = policy->is_traced;
        policy->observations.rerun = policy->is_traced ? RERUN_NO : RERUN_UNOBSERVED;
    }
    /* What an unknown program does in a call that is not understood may be anything. */
    if (policy->is_traced &&
        (disturbed ||
         (policy->observations.programs & (1U << PROGRAM_UNKNOWN) && reason != REASON_STDIN)))
        policy->observations.had_side_effect = true;
    if (!policy->bypass.reason)
        refuse(&policy->bypass, reason, subject ? arena_string(policy->arena, subject) : NULL);
}

void policy_refuse_side_effect(struct policy *policy, enum reason reason, const char *subject) {
    policy_refuse(policy, reason, subject, !policy->is_traced);
    policy->observations.had_side_effect |= policy->is_traced;
}

/* A thread, or a child that has yet to exec, is a plain tool if it runs a known program. */
static unsigned kind_of(struct policy *policy, pid_t pid) {
    unsigned *kind = table_get(&policy->kinds, VARIABLE_BYTES(pid));
    if (kind)
        return *kind;
    if (!(policy->observations.programs & (1U << PROGRAM_UNKNOWN)))
        return TRAITS_OF_TOOL;
    const char *program = process_entry(policy->arena, pid, "exe");
    bool is_known = program && program_is_known(program_traits(policy->memo, program));
    *(kind = ARENA_NEW(policy->arena, unsigned, 1)) =
        is_known ? TRAITS_OF_TOOL : 1U << PROGRAM_UNKNOWN;
    table_put(policy->arena, &policy->kinds, VARIABLE_BYTES(pid), kind);
    return *kind;
}

bool policy_ignores(const struct policy *policy, pid_t pid) {
    const unsigned *kind = table_get(&policy->kinds, VARIABLE_BYTES(pid));
    return kind && program_has(*kind, PROGRAM_LTO_HELPER);
}

/* The path as we would have to spell it, or NULL. */
static const char *resolve(struct policy *policy, pid_t pid, struct place place) {
    const char *in_cwd = path_below(place.path, "/proc/self/cwd");
    if (in_cwd)
        place = (struct place){AT_FDCWD, in_cwd[0] && in_cwd[1] ? in_cwd + 1 : "."};
    if (*place.path == '/' || (place.directory == AT_FDCWD && !policy->changed_directory)) {
        const char *real = redirect_real(&policy->redirect, place.path);
        policy->took_redirect |= real != place.path;
        return real;
    }
    char base[PATH_MAX] = "";
    const char *link = process_descriptor(policy->arena, pid, place.directory);
    if (!link || readlink(link, base, sizeof base - 1) <= 0 || *base != '/') {
        policy_refuse(policy, REASON_UNREADABLE, place.path, false);
        return NULL;
    }
    if (policy->fixed)
        fixed_calls_note_base(policy, base);
    if (!*place.path)
        return arena_string(policy->arena, base);
    return strcmp(base, policy->cwd) != 0 ? path_join(policy->arena, base, place.path) : place.path;
}

static void open_kernel_path(struct policy *policy, const char *path, unsigned flags,
                             bool trusted) {
    unsigned kind = kernel_file_at(path)->kind;
    policy->observations.read_environment |= kind == KERNEL_ENVIRONMENT;
    policy->observations.read_processor |= kind == KERNEL_PROCESSOR;
    /* bash opens the terminal like that only to see whether there is one. */
    if (kind == KERNEL_IGNORED || kind == KERNEL_ENVIRONMENT || kind == KERNEL_PROCESSOR ||
        (kind == KERNEL_SEED && trusted) || (kind == KERNEL_TERMINAL && (flags & O_NONBLOCK)))
        return;
    if (kind == KERNEL_DESCRIPTOR)
        policy_refuse_side_effect(policy, REASON_DESCRIPTOR, path);
    else if (kind == KERNEL_TERMINAL || (flags & O_ACCMODE) != O_RDONLY)
        policy_refuse_side_effect(policy, REASON_SPECIAL_FILE, path);
    else if (!policy->bypass.reason)
        refuse(&policy->bypass, REASON_SPECIAL_FILE, arena_string(policy->arena, path));
    policy->observations.reads_input |= matches_any(path, "/dev/tty /dev/stdin /dev/fd/0");
}

/* What is read from a pipe or a device is gone from there, and what is written stays written. */
static bool refuse_if_special(struct policy *policy, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ||
        is_null_device(&status))
        return false;
    policy_refuse_side_effect(policy, REASON_SPECIAL_FILE, path);
    policy->observations.reads_input |= S_ISCHR(status.st_mode);
    return true;
}

static bool is_time_zone(const struct policy *policy, const char *path) {
    const char *zone = policy->time_zone, *folder = policy->time_zone_folder;
    return has_suffix(path, "/localtime") || strstr(path, "/zoneinfo/") ||
           (zone && !strcmp(path, zone + (*zone == ':'))) ||
           (folder && *folder && after_prefix(path, folder));
}

static mode_t ask(struct policy *policy, const struct event *event, const char *path, unsigned asks,
                  bool trusted) {
    if (!event->was_absent)
        return record_ask(policy->recorder, path, asks, trusted);
    record_absence(policy->recorder, path, asks, event->was_unlisted);
    return 0;
}

static void open_to_read(struct policy *policy, const struct event *event, const char *path,
                         unsigned kind) {
    unsigned flags = event->flags;
    bool trusted = program_is_known(kind);
    /* lld holds the old output open, so that deleting it can finish in the background. */
    bool only_looks = (flags & O_PATH) || (program_has(kind, PROGRAM_OPENS_OLD_OUTPUT) &&
                                           policy->output && !strcmp(path, policy->output));
    /* gcc opens the folder of its modules to name files in it, and lists only folders of .gch. */
    only_looks |= program_has(kind, PROGRAM_RESOLVES_HEADERS) &&
                  (flags & (O_DIRECTORY | O_NONBLOCK)) == O_DIRECTORY && !has_suffix(path, ".gch");
    unsigned asks = (only_looks ? ASK_STAT : ASK_READ) | (flags & O_NOFOLLOW ? ASK_READLINK : 0);
    if (!only_looks && !program_has(kind, PROGRAM_SKIPS_COMMENTS))
        asks |= ASK_VERBATIM;
    mode_t mode = ask(policy, event, path, asks, trusted);
    if (mode && !only_looks && !S_ISREG(mode) && !S_ISDIR(mode))
        refuse_if_special(policy, path);
    if (!program_has(kind, PROGRAM_MULTI_PASS) &&
        is_time_zone(policy, redirect_shown(&policy->redirect, path)))
        policy->observations.clock_readers |=
            1U << (program_has(kind, PROGRAM_OBEYS_EPOCH) ? PROGRAM_OBEYS_EPOCH
                   : trusted                              ? PROGRAM_C_DRIVER
                                                          : PROGRAM_UNKNOWN);
}

static void ask_path(struct policy *policy, const struct event *event, const char *path,
                     unsigned kind) {
    unsigned asks = event->flags;
    if (asks == ASK_STAT && (kind & (1U << PROGRAM_DATES_FILES | 1U << PROGRAM_STATS_FOR_SEED)) &&
        S_ISREG(ask(policy, event, path, 0, true)))
        asks = program_has(kind, PROGRAM_DATES_FILES) ? ASK_STAT | ASK_TIME : 0;
    ask(policy, event, path, asks, program_is_known(kind));
}

/* Under a redirect, a call that is refused is never made. */
static void keep_inside(struct policy *policy, const char *path) {
    if (redirect_strays(&policy->redirect, path))
        policy_refuse(policy, REASON_ODD_OUTPUT, redirect_shown(&policy->redirect, path), false);
}

static bool is_temporary_directory(const struct policy *policy, const char *path) {
    const char *cwd = redirect_shown(&policy->redirect, policy->cwd);
    /* Under a redirect it need not exist for us. */
    const char *folder = policy->redirect.top ? getenv("TMPDIR") : NULL;
    return !strcmp(path_tidy(policy->arena, cwd, redirect_shown(&policy->redirect, path)),
                   path_tidy(policy->arena, cwd, folder ? folder : temporary_directory()));
}

/* A second run would make the output and its own temporary files anew, and nothing else. */
static void note_change(struct policy *policy, pid_t pid, const char *path, bool trusted) {
    bool is_own = trusted || (policy->output && !strcmp(path, policy->output)) ||
                  table_get(&policy->temporaries, bytes_of(path));
    policy->observations.had_side_effect |=
        !is_own && !(policy->fixed && fixed_calls_is_own_file(policy, path));
    if (policy->is_traced)
        shared_begin_change(&policy->shared, pid, path,
                            is_own ? SHARING_AS_BEFORE : SHARING_WRITTEN);
}

/* Returns whether the file can still be one of the step's outputs. */
static bool open_to_append(struct policy *policy, pid_t pid, const char *path) {
    if (recorder_has_write(policy->recorder, path))
        return true;
    if (access(path, F_OK) == 0) {
        policy_refuse_side_effect(policy, REASON_SHARED_FILE, path);
        return false;
    }
    if (!policy->is_traced) {
        policy->observations.rerun = RERUN_TRACED;
        return false;
    }
    policy->observations.had_side_effect = true;
    shared_begin_change(&policy->shared, pid, path, SHARING_APPENDED);
    return true;
}

/* Whether a new file of a known program has a name that is as good as random, though it is not made
 * with O_EXCL. gcc extends the name of another temporary file, and mold adds its pid to the
 * output's. */
static bool has_scratch_name(struct policy *policy, const char *path, unsigned flags) {
    const char *name = path_name(path), *output = policy->output ? path_name(policy->output) : NULL;
    struct bytes stem = {path, (size_t)(name - path) + strcspn(name, ".")};
    const char *rest = output && *name == '.' ? after_prefix(name + 1, output) : NULL;
    if ((flags & O_EXCL) && *path == '/' && after_prefix(name, "cc") &&
        is_temporary_directory(policy, path_parent(policy->arena, path)))
        table_put(policy->arena, &policy->scratch_stems, stem, policy);
    return table_get(&policy->scratch_stems, stem) ||
           (rest && *rest == '.' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

static void open_to_write(struct policy *policy, pid_t pid, const char *path, unsigned flags,
                          bool trusted) {
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && refuse_if_special(policy, path))
        return;
    if (!exists || !is_null_device(&status)) {
        keep_inside(policy, path);
        if (!trusted && (flags & O_EXCL) &&
            is_temporary_directory(policy, path_parent(policy->arena, path)))
            table_put(policy->arena, &policy->temporaries, bytes_of(path), policy);
        note_change(policy, pid, path, trusted);
        if ((flags & (O_APPEND | O_TRUNC | O_EXCL)) == O_APPEND &&
            !open_to_append(policy, pid, path))
            return;
    }
    if (trusted && !exists && (flags & O_CREAT) && has_scratch_name(policy, path, flags))
        flags |= O_EXCL;
    record_write(policy->recorder, path, (int)flags, trusted);
}

static void open_path(struct policy *policy, const struct event *event, const char *path,
                      unsigned kind) {
    unsigned flags = event->flags;
    if (is_kernel_path(path))
        open_kernel_path(policy, path, flags, program_is_known(kind));
    else if ((flags & O_TMPFILE) == O_TMPFILE)
        record_ask(policy->recorder, path, ASK_STAT, true);
    else if ((flags & O_ACCMODE) != O_RDONLY || (flags & (O_CREAT | O_TRUNC)))
        open_to_write(policy, event->pid, path, flags, program_is_known(kind));
    else
        open_to_read(policy, event, path, kind);
}

/* A program finds its own files through /proc/self/exe and $ORIGIN, so each link on the way to it
 * is a fact. */
static void record_links(struct policy *policy, const char *path, int links_left) {
    char *prefix = arena_string(policy->arena, path), target[PATH_MAX];
    for (size_t end = 1; links_left && path[end - 1]; end++) {
        if (path[end] && path[end] != '/')
            continue;
        prefix[end] = '\0';
        record_ask(policy->recorder, prefix, ASK_READLINK | ASK_RUN, true);
        ssize_t size = readlink(prefix, target, sizeof target - 1);
        if (size > 0) {
            target[size] = '\0';
            const char *next = path_join(policy->arena, path_parent(policy->arena, prefix), target);
            record_links(policy, arena_concat(policy->arena, next, path + end), links_left - 1);
            return;
        }
        prefix[end] = path[end];
    }
}

/* Returns false if the exec is bound to fail. Nothing is recorded once the step is uncacheable. */
static bool record_program(struct policy *policy, const char *path) {
    bool is_script = true;
    if (!policy->bypass.reason)
        record_ask(policy->recorder, path, ASK_READ | ASK_RUN | ASK_CAN_RUN, true);
    if (access(path, X_OK) != 0)
        return false;
    for (int depth = 0; path && is_script && depth < MOST_INTERPRETERS; depth++) {
        if (process_would_gain_privileges(path))
            policy_refuse(policy, REASON_SETUID, path, true);
        const char *interpreter = program_interpreter(policy->arena, path, &is_script);
        if (interpreter && !is_script)
            preload_check_loader(policy, interpreter);
        if (!policy->bypass.reason && !is_script)
            record_links(policy, path, MOST_LINKS);
        if (!policy->bypass.reason && interpreter)
            record_ask(policy->recorder, interpreter, ASK_READ | ASK_RUN | ASK_CAN_RUN, true);
        path = interpreter;
    }
    return true;
}

static void exec_path(struct policy *policy, const char *path, pid_t pid) {
    /* /proc/self/exe is a program that has been seen already. */
    if (!strcmp(path, "/proc/self/exe"))
        return;
    if (is_kernel_path(path))
        policy_refuse(policy, REASON_SPECIAL_FILE, path, false);
    if (!record_program(policy, path))
        return;
    unsigned *kind = ARENA_NEW(policy->arena, unsigned, 1);
    *kind = policy->is_traced && lto_jobs_start_helper(&policy->lto_jobs, pid, path)
                ? 1U << PROGRAM_LTO_HELPER
                : program_traits(policy->memo, path);
    unsigned suspects =
        policy->observations.programs & (1U << PROGRAM_MULTI_PASS | 1U << PROGRAM_UNKNOWN);
    if (!strcmp(path, "/bin/sh") && suspects == 1U << PROGRAM_MULTI_PASS)
        *kind = 1U << PROGRAM_MULTI_PASS;
    table_put(policy->arena, &policy->kinds, VARIABLE_BYTES(pid), kind);
    policy->observations.programs |= *kind;
    if (program_has(*kind, PROGRAM_OTHER_CACHE))
        policy_refuse(policy, REASON_OTHER_CACHE, path, true);
    else if (program_has(*kind, PROGRAM_UNKNOWN) && (!policy->is_traced || policy->is_parallel) &&
             !policy->observations.rerun)
        policy->observations.rerun = RERUN_TRACED;
}

void policy_exec(struct policy *policy, pid_t pid) {
    if (policy_ignores(policy, pid))
        lto_jobs_note_helper(&policy->lto_jobs, pid);
    unknowns_note_exec(&policy->unknowns, pid, program_is_known(kind_of(policy, pid)));
}

static void take_input(struct policy *policy) {
    policy_refuse_side_effect(policy, REASON_STDIN, NULL);
    policy->observations.reads_input = true;
}

static void read_stdin(struct policy *policy, pid_t pid) {
    struct stat theirs, ours;
    if (policy->stdin_is_keyed)
        return;
    bool is_seen = process_stat_descriptor(pid, STDIN_FILENO, &theirs);
    if (is_seen && !(fstat(STDIN_FILENO, &ours) == 0 && same_file(&theirs, &ours)))
        return;
    if (is_seen && is_null_device(&theirs))
        policy_refuse(policy, REASON_STDIN, NULL, false);
    else
        take_input(policy);
}

void policy_descriptor(struct policy *policy, pid_t pid, int fd, enum descriptor_use use) {
    struct stat status;
    bool may_be_shared = use == USE_TO_WRITE && policy->shared.count;
    bool may_be_inherited =
        policy->inherited_count && unknowns_process(&policy->unknowns, pid)->role != RUNS_KNOWN;
    if ((!may_be_shared && !may_be_inherited) || !process_stat_descriptor(pid, fd, &status))
        return;
    if (may_be_shared)
        shared_begin_write(&policy->shared, pid, &status);
    for (size_t i = 0; may_be_inherited && i < policy->inherited_count; i++) {
        int number = policy->inherited[i].fd;
        if (!same_file(&status, &policy->inherited[i].status))
            continue;
        if (number == STDIN_FILENO && use == USE_TO_READ) {
            take_input(policy);
        } else {
            policy->observations.reads_input |= use == USE_TO_READ;
            policy_refuse_side_effect(
                policy, REASON_DESCRIPTOR,
                policy->bypass.reason ? NULL : arena_format(policy->arena, "number %d", number));
        }
    }
}

static void change_path(struct policy *policy, const struct event *event, const char *path,
                        bool trusted) {
    keep_inside(policy, path);
    note_change(policy, event->pid, path, trusted);
    const char *to = event->action == ACTION_RENAME ? resolve(policy, event->pid, event->to) : path;
    if (to && to != path) {
        keep_inside(policy, to);
        note_change(policy, event->pid, to, trusted);
    }
    if (!to || is_kernel_path(path) || is_kernel_path(to))
        policy_refuse(policy, REASON_SPECIAL_FILE, path, false);
    else if (event->action == ACTION_RENAME)
        record_rename(policy->recorder, path, to, trusted);
    else if (event->action == ACTION_REMOVE)
        record_remove(policy->recorder, path, trusted);
    else if (event->action == ACTION_MKDIR)
        record_mkdir(policy->recorder, path,
                     trusted && *path == '/' &&
                         is_temporary_directory(policy, path_parent(policy->arena, path)) &&
                         !is_temporary_directory(policy, "."));
    else
        record_change(policy->recorder, path);
}

static bool is_cache_folder(const struct policy *policy, const char *path) {
    const char *own = policy->memo->folder->path;
    return (own && path_below(path, own)) || after_prefix(path, "/dev/shm/ccshim-") ||
           (policy->ccache_folder && path_below(path, policy->ccache_folder)) ||
           (strstr(path, "ccache/") &&
            matches_any(path, "*/.ccache/* */.cache/ccache/* */.cache/sccache/*"));
}

/* Such a compiler names its temporary files by its pid, creates them like any other, and lists
 * their folder to remove them. Returns whether that is all there is to do for the call. */
static bool is_family_scratch(struct policy *policy, const struct event *event, const char *path,
                              unsigned kind) {
    if (!(policy->observations.programs & (1U << PROGRAM_MULTI_PASS)) || !program_is_known(kind))
        return false;
    bool opens = event->action == ACTION_OPEN;
    if (!family_owns_scratch(path_name(path)))
        return opens && program_has(kind, PROGRAM_MULTI_PASS) && (event->flags & O_DIRECTORY) &&
               is_temporary_directory(policy, path);
    if (opens && (event->flags & O_CREAT) && access(path, F_OK) != 0)
        record_write(policy->recorder, path, (int)event->flags | O_EXCL, true);
    return event->action == ACTION_ASK || (opens && (event->flags & O_ACCMODE) == O_RDONLY);
}

/* An uncacheable step is still observed for the programs that it runs, the files that it writes and
 * the pipes that it reads, in case it has to be run again or cleaned up after. */
void policy_event(struct policy *policy, const struct event *event) {
    bool reads = event->action == ACTION_OPEN && (event->flags & O_ACCMODE) == O_RDONLY &&
                 !(event->flags & O_CREAT);
    if ((policy->bypass.reason && (event->action == ACTION_ASK || event->was_absent)) ||
        (reads && !event->was_absent && preload_check_open(policy, event->pid, event->at.path)))
        return;
    if (event->action == ACTION_READ_STDIN) {
        read_stdin(policy, event->pid);
        return;
    }
    const char *path = resolve(policy, event->pid, event->at);
    unsigned kind = kind_of(policy, event->pid);
    policy->changed_directory |=
        event->action == ACTION_CHDIR && !policy_ignores(policy, event->pid);
    if (!path || !*path || (event->action != ACTION_EXEC && policy_ignores(policy, event->pid)))
        return;
    /* The jobs that a compiler may run at once make no difference to its result. */
    if (policy->jobserver && policy->is_traced && program_is_known(kind) &&
        !strcmp(path, policy->jobserver))
        return;
    if (reads && policy->bypass.reason && !is_kernel_path(path)) {
        refuse_if_special(policy, path);
        return;
    }
    if (policy->is_traced && unknowns_take_event(&policy->unknowns, policy->recorder, event, path))
        return;
    if (policy->is_traced && unknowns_process(&policy->unknowns, event->pid)->is_zig)
        kind = TRAITS_OF_TOOL;
    if (is_cache_folder(policy, path))
        policy_refuse(policy, REASON_OTHER_CACHE, path, false);
    if (is_family_scratch(policy, event, path, kind))
        return;
    switch (event->action) {
    case ACTION_ASK:
    case ACTION_CHDIR:
        if (!is_kernel_path(path))
            ask_path(policy, event, path, kind);
        break;
    case ACTION_OPEN:
        open_path(policy, event, path, kind);
        break;
    case ACTION_EXEC:
        exec_path(policy, path, event->pid);
        break;
    case ACTION_CONNECT:
        /* libc tries the name-service cache, which is usually not there. */
        if (record_ask(policy->recorder, path, ASK_STAT, true))
            policy_refuse_side_effect(policy, REASON_SOCKET, path);
        break;
    default:
        change_path(policy, event, path, program_is_known(kind));
    }
}

void policy_finish(struct policy *policy, bool succeeded, struct recording *recording) {
    if (policy->bypass.reason || !recorder_finish(policy->recorder, succeeded, recording))
        return;
    /* The recorder has stamped the outputs, so any later change to one is noticed when it is
     * stored. */
    const char *spoiled = shared_find_spoiled(&policy->shared);
    if (spoiled)
        refuse(&policy->bypass, REASON_SHARED_FILE, spoiled);
    if (policy->is_traced)
        policy->observations.mentions = unknowns_finish(&policy->unknowns, recording);
}

void policy_undo(struct policy *policy) {
    shared_spare(&policy->shared, policy->recorder);
    recorder_undo(policy->recorder);
}

#endif
