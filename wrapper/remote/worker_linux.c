/* The worker's end of job.h. */
#include "wrapper/remote/job.h"

#ifdef __linux__

#include "cache/remote/content.h"
#include "cache/remote/protocol.h"
#include "cache/util/clock.h"
#include "cache/util/os.h"
#include "wrapper/message.h"
#include "wrapper/run/observe.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

extern char **environ;

static const char view[] = "view";

struct worker {
    struct arena *arena;
    struct job job;
    int root; /* The input root, where the outputs go. */
    struct worker_report report;
};

static bool fail(struct worker *worker, const char *doing) {
    worker->report.problem = arena_format(worker->arena, "%s: %s", doing, strerror(errno));
    return false;
}

/* A copy, since inputs may be hard links into the worker's cache, and their times matter. */
static bool place_file(const struct node *node, const char *path) {
    struct timespec time = {node->mtime_ns / NS_PER_SECOND, node->mtime_ns % NS_PER_SECOND};
    int from = *node->target ? open(node->target, O_RDONLY | O_CLOEXEC) : -1;
    int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, node->executable ? 0755 : 0644);
    bool placed = to >= 0 && (!*node->target || copy_from(from, &(uint64_t){0}, to)) &&
                  futimens(to, (struct timespec[]){time, time}) == 0;
    close_fd(&from);
    close_fd(&to);
    return placed;
}

static bool place(const struct node *node, const char *path) {
    if (node->kind == NODE_FILE)
        return place_file(node, path);
    if (node->kind == NODE_LINK)
        return symlink(node->target, path) == 0;
    /* One that is there already lies in a borrowed one, and must not be shared with other actions.
     */
    if (mkdir(path, 0755) != 0)
        return errno == EEXIST && mount("tmpfs", path, "tmpfs", 0, NULL) == 0;
    /* A folder that the worker lacks stays empty, and the facts will show it. */
    return node->kind == NODE_FOLDER ||
           mount(node->path, path, NULL, MS_BIND | MS_REC, NULL) == 0 || errno == ENOENT;
}

static bool write_text(const char *path, const char *text) {
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool written = fd >= 0 && write_all(fd, text, strlen(text));
    close_fd(&fd);
    return written;
}

static bool enter_namespace(struct arena *arena) {
    const char *user = arena_format(arena, "%u %u 1", geteuid(), geteuid());
    const char *group = arena_format(arena, "%u %u 1", getegid(), getegid());
    bool entered =
        unshare(CLONE_NEWNS) == 0 ||
        (unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && write_text("/proc/self/setgroups", "deny") &&
         write_text("/proc/self/uid_map", user) && write_text("/proc/self/gid_map", group));
    return entered && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

static bool enter_view(struct worker *worker) {
    const struct job *job = &worker->job;
    if (!enter_namespace(worker->arena))
        return fail(worker, "it allows neither a mount namespace nor a user namespace");
    if (mkdir(view, 0755) != 0)
        return fail(worker, "its input root cannot be written");
    for (const struct node *node = job->nodes; node < job->nodes + job->node_count; node++)
        if (!place(node, arena_concat(worker->arena, view, node->path)))
            return fail(worker, node->path);
    return (chroot(view) == 0 && chdir(job->cwd) == 0) || fail(worker, job->cwd);
}

/* Nothing is ever written to it. It only has to look like the user's. */
static int open_stand_in(unsigned columns) {
    int ends[2];
    if (!columns)
        return make_pipe(ends) ? ends[1] : -1;
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    const char *name = master >= 0 && unlockpt(master) == 0 ? ptsname(master) : NULL;
    int terminal = name ? open(name, O_RDWR | O_NOCTTY | O_CLOEXEC) : -1;
    ioctl(terminal, TIOCSWINSZ,
          &(struct winsize){.ws_row = 24, .ws_col = (unsigned short)(columns - 1)});
    return terminal;
}

static bool imitate_streams(struct worker *worker) {
    const struct job *job = &worker->job;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        int stand_in =
            fd == STDERR_FILENO && job->merged ? STDOUT_FILENO : open_stand_in(job->columns[fd]);
        if (dup2(stand_in, fd) < 0)
            return fail(worker, "it has no terminal to give the compiler");
    }
    return true;
}

static bool save_copy(const struct worker *worker, size_t number, int from, struct blob *blob) {
    int to = openat(worker->root, arena_format(worker->arena, "%zu", number),
                    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    bool saved = to >= 0 && copy_from(from, &blob->size, to);
    close_fd(&to);
    return saved;
}

static bool save_outputs(struct worker *worker, const struct capture *capture) {
    const struct findings *findings = &worker->report.report.findings;
    struct trace *trace = &worker->report.trace;
    if (STREAM_COUNT + findings->effect_count > MOST_NUMBERED_FILES)
        return refuse(&worker->report.report.refusal, REASON_TOO_LARGE, NULL);
    trace->effects = findings->effects;
    trace->effect_count = findings->effect_count;
    bool saved = !capture->incomplete;
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (capture->channels[stream].size)
            saved &= save_copy(worker, (size_t)stream, capture->channels[stream].copy,
                               &trace->streams[stream]);
    for (size_t i = 0; i < trace->effect_count; i++) {
        if (trace->effects[i].kind != EFFECT_WRITE)
            continue;
        int from = open(trace->effects[i].path, O_RDONLY | O_CLOEXEC);
        saved &= save_copy(worker, STREAM_COUNT + i, from, &trace->effects[i].blob);
        close_fd(&from);
    }
    return saved || fail(worker, "the outputs could not be saved");
}

static void compile(struct worker *worker) {
    const struct job *job = &worker->job;
    struct report *report = &worker->report.report;
    struct folder nowhere = {.arena = worker->arena};
    struct memo memo = memo_in(&nowhere);
    struct capture capture = capture_new(worker->arena, false);
    struct launch launch = {.path = job->compiler,
                            .argv = job->argv,
                            .variable = "CCSHIM_INSIDE=-",
                            .memo = &memo,
                            .cwd = job->cwd,
                            .output = *job->output ? job->output : NULL,
                            .source = *job->source ? job->source : NULL,
                            .stdin_fd = -1,
                            .capture = &capture};
    capture.withheld = true;
    environ = strvec_array(worker->arena, job->environment);
    observe(worker->arena, &launch, false, "", report);
    errno = report->ending == ENDING_NO_EXEC ? report->error : EPERM;
    if (report->ending != ENDING_RAN) {
        fail(worker, report->ending == ENDING_NO_EXEC ? job->compiler
                                                      : "it does not allow the seccomp observer");
        return;
    }
    worker->report.trace.duration_us = report->duration_us;
    worker->report.trace.peak_memory = report->peak_memory;
    worker->report.loader_cache =
        content_of_loader_cache(worker->arena, report->findings.facts, report->findings.fact_count);
    if (report_succeeded(report))
        save_outputs(worker, &capture);
}

int worker_main(struct arena *arena) {
    struct worker worker = {arena, .root = os_open_directory("."), .report.problem = ""};
    struct bytes encoded;
    if (!read_file(arena, JOB_FILE, MESSAGE_LIMIT, &encoded) ||
        !job_decode(arena, encoded, &worker.job)) {
        say(arena, WORKER_FLAG " is for the workers of remote execution, which get a job with it");
        return 2;
    }
    umask(022);
    if (imitate_streams(&worker) && enter_view(&worker))
        compile(&worker);
    encoded = worker_report_encode(arena, &worker.report);
    int fd = openat(worker.root, RECORD_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return fd < 0 || !write_all(fd, encoded.data, encoded.size);
}

#endif
