#include "wrapper/run/watch.h"

#include "cache/util/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef O_PATH
#define O_PATH 0
#endif
#ifndef O_TMPFILE
#define O_TMPFILE 0x7fffffff
#endif

enum { MOST_LINKS = 40, MOST_INTERPRETERS = 5, MOST_INHERITED = 64 };

/* Programs size their heaps and thread pools by these; no result depends on them. */
static const char harmless_kernel_files[] =
    "/proc/meminfo /proc/stat /proc/filesystems /proc/mounts /proc/sys/vm/* /proc/sys/crypto/* "
    "/proc/sys/kernel/ngroups_max /proc/self/maps /proc/self/stat /proc/self/statm "
    "/proc/self/status /proc/self/cgroup /proc/self/mountinfo /proc/self/mounts /proc/self/exe "
    "/proc/self/auxv /proc/self/cmdline /proc/self/fd /sys/devices/system/* /sys/fs/cgroup/* "
    "/sys/fs/selinux* "
    "/sys/kernel/mm/* /dev/zero";

void watch_start(struct watch *watch) {
    watch->recorder = recorder_new(watch->arena, watch->memo, watch->cwd, &watch->refusal);
    recorder_expect_output(watch->recorder, watch->output);
    watch->time_zone = getenv("TZ");
    watch->time_zone_folder = getenv("TZDIR");
    const char *folder = getenv("CCACHE_DIR");
    watch->ccache_folder = folder && *folder ? folder : NULL;
    watch->unknowns = (struct unknowns){.arena = watch->arena, .memo = watch->memo};
    watch->shared = (struct shared_files){.arena = watch->arena};
    if (watch->is_traced) {
        watch->inherited = ARENA_NEW(watch->arena, struct inherited, MOST_INHERITED);
        watch->inherited_count = process_inherited(watch->inherited, MOST_INHERITED);
    }
}

void watch_refuse(struct watch *watch, enum reason reason, const char *subject, bool disturbed) {
    if (disturbed && !watch->sightings.rerun) {
        watch->refusal.reason = REASON_NONE;
        watch->must_release = watch->sightings.was_released = watch->is_traced;
        watch->sightings.rerun = watch->is_traced ? RERUN_NO : RERUN_UNOBSERVED;
    }
    /* What an unknown program does in a call that is not understood may be anything. */
    if (watch->is_traced && (disturbed || (watch->sightings.programs & (1U << PROGRAM_UNKNOWN) &&
                                           reason != REASON_STDIN)))
        watch->sightings.had_effect = true;
    if (!watch->refusal.reason)
        refuse(&watch->refusal, reason, subject ? arena_string(watch->arena, subject) : NULL);
}

void watch_refuse_effect(struct watch *watch, enum reason reason, const char *subject) {
    watch_refuse(watch, reason, subject, !watch->is_traced);
    watch->sightings.had_effect |= watch->is_traced;
}

static struct bytes pid_key(const pid_t *pid) {
    return (struct bytes){(const char *)pid, sizeof *pid};
}

/* A thread, or a child that has yet to exec, is taken for the least known program so far. */
static enum program_kind kind_of(const struct watch *watch, pid_t pid) {
    const enum program_kind *kind = table_get(&watch->kinds, pid_key(&pid));
    if (kind)
        return *kind;
    return watch->sightings.programs & (1U << PROGRAM_UNKNOWN) ? PROGRAM_UNKNOWN : PROGRAM_BINUTILS;
}

/* The path as we would have to spell it, or NULL. */
static const char *resolve(struct watch *watch, pid_t pid, struct place place) {
    const char *in_cwd = path_below(place.path, "/proc/self/cwd");
    if (in_cwd)
        place = (struct place){AT_FDCWD, in_cwd[0] && in_cwd[1] ? in_cwd + 1 : "."};
    if (*place.path == '/' || (place.directory == AT_FDCWD && !watch->changed_directory)) {
        const char *real = detour_real(&watch->detour, place.path);
        watch->took_detour |= real != place.path;
        return real;
    }
    char base[PATH_MAX] = "";
    const char *link = process_descriptor(watch->arena, pid, place.directory);
    if (!link || readlink(link, base, sizeof base - 1) <= 0 || *base != '/') {
        watch_refuse(watch, REASON_UNREADABLE, place.path, false);
        return NULL;
    }
    if (!*place.path)
        return arena_string(watch->arena, base);
    return strcmp(base, watch->cwd) != 0 ? path_join(watch->arena, base, place.path) : place.path;
}

static bool is_kernel_path(const char *path) {
    return path_below(path, "/proc") || path_below(path, "/sys") ||
           (path_below(path, "/dev") &&
            matches_any(path, "/dev/fd /dev/fd/* /dev/std* /dev/tty /dev/zero "
                              "/dev/random /dev/urandom"));
}

static void open_kernel_path(struct watch *watch, const char *path, unsigned flags, bool trusted) {
    if (matches_any(path, "/dev/fd/* /dev/std* /proc/self/fd/*"))
        watch_refuse_effect(watch, REASON_DESCRIPTOR, path);
    else if (!strcmp(path, "/proc/self/environ"))
        watch->sightings.read_environment = true;
    else if (!strcmp(path, "/proc/cpuinfo"))
        watch->sightings.read_processor = true;
    /* A seed: any one result is as good as another. And bash only tests for a terminal. */
    else if ((trusted && !strcmp(path, "/dev/urandom")) ||
             ((flags & O_NONBLOCK) && !strcmp(path, "/dev/tty")) ||
             matches_any(path, harmless_kernel_files))
        return;
    else if (!strcmp(path, "/dev/tty") || (flags & O_ACCMODE) != O_RDONLY)
        watch_refuse_effect(watch, REASON_SPECIAL_FILE, path);
    else if (!watch->refusal.reason)
        refuse(&watch->refusal, REASON_SPECIAL_FILE, arena_string(watch->arena, path));
    watch->sightings.reads_input |= matches_any(path, "/dev/tty /dev/stdin /dev/fd/0");
}

/* What is read from a pipe or a device is gone from there, and what is written stays written. */
static bool refuse_if_special(struct watch *watch, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ||
        is_null_device(&status))
        return false;
    watch_refuse_effect(watch, REASON_SPECIAL_FILE, path);
    watch->sightings.reads_input |= S_ISCHR(status.st_mode);
    return true;
}

static bool is_time_zone(const struct watch *watch, const char *path) {
    const char *zone = watch->time_zone, *folder = watch->time_zone_folder;
    return has_suffix(path, "/localtime") || strstr(path, "/zoneinfo/") ||
           (zone && !strcmp(path, zone + (*zone == ':'))) ||
           (folder && *folder && after_prefix(path, folder));
}

static void open_to_read(struct watch *watch, const char *path, unsigned flags,
                         enum program_kind kind) {
    bool trusted = program_is_known(kind);
    /* lld holds the old output open, so that deleting it can finish in the background. */
    bool only_looks = (flags & O_PATH) ||
                      (kind == PROGRAM_BINUTILS && watch->output && !strcmp(path, watch->output));
    unsigned asks = (only_looks ? ASK_STAT : ASK_READ) | (flags & O_NOFOLLOW ? ASK_READLINK : 0);
    if (!only_looks && kind != PROGRAM_GCC_PROPER && kind != PROGRAM_CLANG)
        asks |= ASK_VERBATIM;
    mode_t mode = record_ask(watch->recorder, path, asks, trusted);
    if (mode && !only_looks && !S_ISREG(mode) && !S_ISDIR(mode))
        refuse_if_special(watch, path);
    if (kind != PROGRAM_OFFLOAD && is_time_zone(watch, detour_shown(&watch->detour, path)))
        watch->sightings.clock_readers |= 1U << kind;
}

/* On a detour, a call that is refused is never made. */
static void keep_inside(struct watch *watch, const char *path) {
    if (detour_strays(&watch->detour, path))
        watch_refuse(watch, REASON_ODD_OUTPUT, detour_shown(&watch->detour, path), false);
}

static bool is_temporary_directory(const struct watch *watch, const char *path) {
    const char *cwd = detour_shown(&watch->detour, watch->cwd);
    /* On a detour it need not exist for us. */
    const char *folder = watch->detour.top ? getenv("TMPDIR") : NULL;
    return !strcmp(path_tidy(watch->arena, cwd, detour_shown(&watch->detour, path)),
                   path_tidy(watch->arena, cwd, folder ? folder : temporary_directory()));
}

/* A second run would make the output and its own temporary files anew, and nothing else. */
static void note_change(struct watch *watch, pid_t pid, const char *path, bool trusted) {
    bool is_own = trusted || (watch->output && !strcmp(path, watch->output)) ||
                  table_get(&watch->temporaries, bytes_of(path));
    watch->sightings.had_effect |= !is_own;
    if (watch->is_traced)
        shared_begin_change(&watch->shared, pid, path,
                            is_own ? SHARING_AS_BEFORE : SHARING_WRITTEN);
}

/* Returns whether the file can still be one of the step's outputs. */
static bool open_to_append(struct watch *watch, pid_t pid, const char *path) {
    if (recorder_has_write(watch->recorder, path))
        return true;
    if (access(path, F_OK) == 0) {
        watch_refuse_effect(watch, REASON_SHARED_FILE, path);
        return false;
    }
    if (!watch->is_traced) {
        watch->sightings.rerun = RERUN_TRACED;
        return false;
    }
    watch->sightings.had_effect = true;
    shared_begin_change(&watch->shared, pid, path, SHARING_APPENDED);
    return true;
}

static void open_to_write(struct watch *watch, pid_t pid, const char *path, unsigned flags,
                          bool trusted) {
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && refuse_if_special(watch, path))
        return;
    if (!exists || !is_null_device(&status)) {
        keep_inside(watch, path);
        if (!trusted && (flags & O_EXCL) &&
            is_temporary_directory(watch, path_parent(watch->arena, path)))
            table_put(watch->arena, &watch->temporaries, bytes_of(path), watch);
        note_change(watch, pid, path, trusted);
        if ((flags & (O_APPEND | O_TRUNC | O_EXCL)) == O_APPEND &&
            !open_to_append(watch, pid, path))
            return;
    }
    record_write(watch->recorder, path, (int)flags, trusted);
}

static void open_path(struct watch *watch, pid_t pid, const char *path, unsigned flags,
                      enum program_kind kind) {
    if (is_kernel_path(path))
        open_kernel_path(watch, path, flags, program_is_known(kind));
    else if ((flags & O_TMPFILE) == O_TMPFILE)
        record_ask(watch->recorder, path, ASK_STAT, true);
    else if ((flags & O_ACCMODE) != O_RDONLY || (flags & (O_CREAT | O_TRUNC)))
        open_to_write(watch, pid, path, flags, program_is_known(kind));
    else
        open_to_read(watch, path, flags, kind);
}

/* A program finds its own files through /proc/self/exe and $ORIGIN, so each link on the way to it
 * is a fact. */
static void record_links(struct watch *watch, const char *path, int links_left) {
    char *prefix = arena_string(watch->arena, path), target[PATH_MAX];
    for (size_t end = 1; links_left && path[end - 1]; end++) {
        if (path[end] && path[end] != '/')
            continue;
        prefix[end] = '\0';
        record_ask(watch->recorder, prefix, ASK_READLINK | ASK_RUN, true);
        ssize_t size = readlink(prefix, target, sizeof target - 1);
        if (size > 0) {
            target[size] = '\0';
            const char *next = path_join(watch->arena, path_parent(watch->arena, prefix), target);
            record_links(watch, arena_concat(watch->arena, next, path + end), links_left - 1);
            return;
        }
        prefix[end] = path[end];
    }
}

/* Returns false if the exec is bound to fail. Nothing is recorded once the step is uncacheable. */
static bool record_program(struct watch *watch, const char *path) {
    bool is_script = true;
    if (!watch->refusal.reason)
        record_ask(watch->recorder, path, ASK_READ | ASK_RUN | ASK_CAN_RUN, true);
    if (access(path, X_OK) != 0)
        return false;
    for (int depth = 0; path && is_script && depth < MOST_INTERPRETERS; depth++) {
        if (process_would_gain_privileges(path))
            watch_refuse(watch, REASON_SETUID, path, true);
        const char *interpreter = program_interpreter(watch->arena, path, &is_script);
        if (!watch->refusal.reason && !is_script)
            record_links(watch, path, MOST_LINKS);
        if (!watch->refusal.reason && interpreter)
            record_ask(watch->recorder, interpreter, ASK_READ | ASK_RUN | ASK_CAN_RUN, true);
        path = interpreter;
    }
    return true;
}

static void exec_path(struct watch *watch, const char *path, pid_t pid) {
    /* /proc/self/exe is a program that has been seen already. */
    if (!strcmp(path, "/proc/self/exe"))
        return;
    if (is_kernel_path(path))
        watch_refuse(watch, REASON_SPECIAL_FILE, path, false);
    if (!record_program(watch, path))
        return;
    enum program_kind *kind = ARENA_NEW(watch->arena, enum program_kind, 1);
    *kind = program_kind_of(watch->memo, path);
    unsigned suspects = watch->sightings.programs & (1U << PROGRAM_OFFLOAD | 1U << PROGRAM_UNKNOWN);
    if (!strcmp(path, "/bin/sh") && suspects == 1U << PROGRAM_OFFLOAD)
        *kind = PROGRAM_OFFLOAD;
    table_put(watch->arena, &watch->kinds, pid_key(&pid), kind);
    watch->sightings.programs |= 1U << *kind;
    if (*kind == PROGRAM_OTHER_CACHE)
        watch_refuse(watch, REASON_OTHER_CACHE, path, true);
    else if (*kind == PROGRAM_UNKNOWN && !watch->is_traced && !watch->sightings.rerun)
        watch->sightings.rerun = RERUN_TRACED;
}

void watch_exec(struct watch *watch, pid_t pid) {
    unknowns_note_exec(&watch->unknowns, pid, program_is_known(kind_of(watch, pid)));
}

static void take_input(struct watch *watch) {
    watch_refuse_effect(watch, REASON_STDIN, NULL);
    watch->sightings.reads_input = true;
}

static void read_stdin(struct watch *watch, pid_t pid) {
    struct stat theirs, ours;
    if (watch->stdin_is_keyed)
        return;
    bool is_seen = process_stat_descriptor(pid, STDIN_FILENO, &theirs);
    if (is_seen && !(fstat(STDIN_FILENO, &ours) == 0 && same_file(&theirs, &ours)))
        return;
    if (is_seen && is_null_device(&theirs))
        watch_refuse(watch, REASON_STDIN, NULL, false);
    else
        take_input(watch);
}

void watch_descriptor(struct watch *watch, pid_t pid, int fd, enum descriptor_use use) {
    struct stat status;
    bool may_be_shared = use == USE_TO_WRITE && watch->shared.count;
    bool may_be_inherited =
        watch->inherited_count && unknowns_process(&watch->unknowns, pid)->conduct != CONDUCT_KNOWN;
    if ((!may_be_shared && !may_be_inherited) || !process_stat_descriptor(pid, fd, &status))
        return;
    if (may_be_shared)
        shared_begin_write(&watch->shared, pid, &status);
    for (size_t i = 0; may_be_inherited && i < watch->inherited_count; i++) {
        int number = watch->inherited[i].fd;
        if (!same_file(&status, &watch->inherited[i].status))
            continue;
        if (number == STDIN_FILENO && use == USE_TO_READ) {
            take_input(watch);
        } else {
            watch->sightings.reads_input |= use == USE_TO_READ;
            watch_refuse_effect(
                watch, REASON_DESCRIPTOR,
                watch->refusal.reason ? NULL : arena_format(watch->arena, "number %d", number));
        }
    }
}

static void change_path(struct watch *watch, const struct event *event, const char *path,
                        bool trusted) {
    keep_inside(watch, path);
    note_change(watch, event->pid, path, trusted);
    const char *to = event->action == ACTION_RENAME ? resolve(watch, event->pid, event->to) : path;
    if (to && to != path) {
        keep_inside(watch, to);
        note_change(watch, event->pid, to, trusted);
    }
    if (!to || is_kernel_path(path) || is_kernel_path(to))
        watch_refuse(watch, REASON_SPECIAL_FILE, path, false);
    else if (event->action == ACTION_RENAME)
        record_rename(watch->recorder, path, to, trusted);
    else if (event->action == ACTION_REMOVE)
        record_remove(watch->recorder, path, trusted);
    else if (event->action == ACTION_MKDIR)
        record_mkdir(watch->recorder, path,
                     trusted && *path == '/' &&
                         is_temporary_directory(watch, path_parent(watch->arena, path)) &&
                         !is_temporary_directory(watch, "."));
    else
        record_change(watch->recorder, path);
}

static bool is_cache_folder(const struct watch *watch, const char *path) {
    const char *own = watch->memo->folder->path;
    return (own && path_below(path, own)) || after_prefix(path, "/dev/shm/ccshim-") ||
           (watch->ccache_folder && path_below(path, watch->ccache_folder)) ||
           (strstr(path, "ccache/") &&
            matches_any(path, "*/.ccache/* */.cache/ccache/* */.cache/sccache/*"));
}

/* nvcc names its temporary files by its pid, creates them like any other, and lists their folder to
 * remove them. Returns whether that is all there is to do for the call. */
static bool is_scratch_of_nvcc(struct watch *watch, const struct event *event, const char *path,
                               enum program_kind kind) {
    if (!(watch->sightings.programs & (1U << PROGRAM_OFFLOAD)) || !program_is_known(kind))
        return false;
    bool opens = event->action == ACTION_OPEN;
    if (!after_prefix(path_name(path), "tmpxft_"))
        return opens && kind == PROGRAM_OFFLOAD && (event->flags & O_DIRECTORY) &&
               is_temporary_directory(watch, path);
    if (opens && (event->flags & O_CREAT) && access(path, F_OK) != 0)
        record_write(watch->recorder, path, (int)event->flags | O_EXCL, true);
    return event->action == ACTION_ASK || (opens && (event->flags & O_ACCMODE) == O_RDONLY);
}

/* Returns whether that is all there is to do for the call. */
static bool mind_shortcut(struct watch *watch, const struct event *event) {
    struct shortcut *shortcut = &watch->shortcut;
    const char *path = event->at.path;
    if (!shortcut->source || event->action > ACTION_OPEN ||
        kind_of(watch, event->pid) != PROGRAM_GCC_PROPER)
        return false;
    if (event->action == ACTION_ASK && event->flags == ASK_READLINK) {
        bool taken =
            !watch->refusal.reason && !is_kernel_path(path) && shortcut_take(shortcut, event->pid);
        watch->denial = taken ? ENOENT : 0;
        return taken;
    }
    mode_t mode = shortcut->owed ? record_ask(watch->recorder, path, 0, true) : 0;
    if (!shortcut_settle(shortcut, watch->recorder, watch->arena, watch->cwd, event->pid, path,
                         event->action == ACTION_OPEN, mode))
        watch->sightings.rerun = RERUN_IN_FULL;
    return watch->sightings.rerun;
}

/* An uncacheable step is still watched for the programs that it runs, the files that it writes and
 * the pipes that it reads, in case it has to be run again or cleaned up after. */
void watch_event(struct watch *watch, const struct event *event) {
    bool reads = event->action == ACTION_OPEN && (event->flags & O_ACCMODE) == O_RDONLY &&
                 !(event->flags & O_CREAT);
    if (mind_shortcut(watch, event) || (watch->refusal.reason && event->action == ACTION_ASK))
        return;
    if (event->action == ACTION_READ_STDIN) {
        read_stdin(watch, event->pid);
        return;
    }
    const char *path = resolve(watch, event->pid, event->at);
    enum program_kind kind = kind_of(watch, event->pid);
    watch->changed_directory |= event->action == ACTION_CHDIR;
    if (!path || !*path)
        return;
    if (reads && watch->refusal.reason && !is_kernel_path(path)) {
        refuse_if_special(watch, path);
        return;
    }
    if (watch->is_traced && event->action == ACTION_OPEN && (event->flags & O_ACCMODE) != O_WRONLY)
        unknowns_note_read(&watch->unknowns, event->pid, path);
    if (is_cache_folder(watch, path))
        watch_refuse(watch, REASON_OTHER_CACHE, path, false);
    if (is_scratch_of_nvcc(watch, event, path, kind))
        return;
    switch (event->action) {
    case ACTION_ASK:
    case ACTION_CHDIR:
        if (!is_kernel_path(path))
            record_ask(watch->recorder, path, event->flags, program_is_known(kind));
        break;
    case ACTION_OPEN:
        open_path(watch, event->pid, path, event->flags, kind);
        break;
    case ACTION_EXEC:
        exec_path(watch, path, event->pid);
        break;
    case ACTION_CONNECT:
        /* libc tries the name-service cache, which is usually not there. */
        if (record_ask(watch->recorder, path, ASK_STAT, true))
            watch_refuse_effect(watch, REASON_SOCKET, path);
        break;
    default:
        change_path(watch, event, path, program_is_known(kind));
    }
}

void watch_finish(struct watch *watch, bool succeeded, struct findings *findings) {
    if (watch->refusal.reason || !recorder_finish(watch->recorder, succeeded, findings))
        return;
    /* The recorder has stamped the outputs, so any later change to one is noticed when it is
     * stored. */
    const char *spoiled = shared_find_spoiled(&watch->shared);
    if (spoiled)
        refuse(&watch->refusal, REASON_SHARED_FILE, spoiled);
    watch->sightings.influences = unknowns_influences(&watch->unknowns);
}

void watch_undo(struct watch *watch) {
    shared_spare(&watch->shared, watch->recorder);
    recorder_undo(watch->recorder);
}
