/* The worker's end of job.h. */
#include "wrapper/remote_exec/job.h"

#ifdef __linux__

#include "cache/ipc/protocol.h"
#include "cache/trace/content_sha256.h"
#include "cache/util/os.h"
#include "wrapper/observe/observers.h"
#include "wrapper/print/message.h"
#include "wrapper/remote_exec/stage.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

extern char **environ;

struct worker {
    struct arena *arena;
    struct job job;
    int root; /* The input root, where the outputs go. */
    struct redirect redirect;
    struct worker_report report;
};

static bool fail(struct worker *worker, const char *doing) {
    worker->report.problem = arena_format(worker->arena, "%s: %s", doing, strerror(errno));
    return false;
}

/* Nothing is ever written to it. It only has to look like the user's. */
static int open_lookalike(unsigned columns) {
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
        int lookalike =
            fd == STDERR_FILENO && job->merged ? STDOUT_FILENO : open_lookalike(job->columns[fd]);
        if (dup2(lookalike, fd) < 0)
            return fail(worker, "it has no terminal to give the compiler");
    }
    return true;
}

static bool enter_stage(struct worker *worker) {
    const char *failed = stage_enter(&worker->job, &worker->redirect);
    return !failed || fail(worker, failed);
}

static bool save_copy(const struct worker *worker, size_t number, int from, struct blob *blob) {
    int to = openat(worker->root, arena_format(worker->arena, "%zu", number),
                    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    bool saved = to >= 0 && copy_from(from, &blob->size, to) &&
                 !(worker->redirect.top && file_contains(from, worker->redirect.top));
    close_fd(&to);
    return saved;
}

static bool save_outputs(struct worker *worker, const struct capture *capture) {
    const struct recording *recording = &worker->report.report.recording;
    struct trace *trace = &worker->report.trace;
    if (STREAM_COUNT + recording->effect_count > MOST_NUMBERED_FILES)
        return refuse(&worker->report.report.bypass, REASON_TOO_LARGE, NULL);
    trace->effects = recording->effects;
    trace->effect_count = recording->effect_count;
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

static void use_redirect(struct redirect *redirect, struct observed_run *run,
                         struct launch *launch) {
    char cwd[PATH_MAX];
    run->redirect = redirect;
    launch->cwd = getcwd(cwd, sizeof cwd) ? arena_string(run->arena, cwd) : ".";
    launch->output = launch->output ? redirect_real(redirect, launch->output) : NULL;
}

static void hide_redirect(const struct redirect *redirect, struct recording *recording) {
    for (size_t i = 0; i < recording->fact_count; i++)
        recording->facts[i].path = redirect_shown(redirect, recording->facts[i].path);
    for (size_t i = 0; i < recording->effect_count; i++)
        recording->effects[i].path = redirect_shown(redirect, recording->effects[i].path);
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
                            .tuning = TUNING_LOOKUPS,
                            .memo = &memo,
                            .cwd = job->cwd,
                            .output = *job->output ? job->output : NULL,
                            .stdin_fd = -1,
                            .capture = &capture};
    /* A step that would have to be run again in another way is left to the client. */
    struct observed_run run = {worker->arena, .gives_up = true};
    capture.withheld = true;
    environ = strvec_array(worker->arena, job->environment);
    if (worker->redirect.top)
        use_redirect(&worker->redirect, &run, &launch);
    observer_run(observer_best(), &run, &launch, report);
    errno = report->ending == ENDING_NO_EXEC ? report->error : EPERM;
    if (report->ending != ENDING_RAN) {
        fail(worker, report->ending == ENDING_NO_EXEC ? job->compiler
                                                      : "it does not allow the seccomp observer");
        return;
    }
    worker->report.trace.duration_us = report->duration_us;
    worker->report.trace.peak_memory = report->peak_memory;
    worker->report.loader_cache = content_of_loader_cache(worker->arena, report->recording.facts,
                                                          report->recording.fact_count);
    if (report_succeeded(report))
        save_outputs(worker, &capture);
    hide_redirect(&worker->redirect, &report->recording);
}

int worker_main(struct arena *arena) {
    struct worker worker = {arena, .root = os_open_directory("."), .redirect.arena = arena,
                            .report.problem = ""};
    struct bytes encoded;
    if (!read_file(arena, JOB_FILE, MESSAGE_LIMIT, &encoded) ||
        !job_decode(arena, encoded, &worker.job)) {
        say(arena, WORKER_FLAG " is for the workers of remote execution, which get a job with it");
        return 2;
    }
    umask(022);
    if (imitate_streams(&worker) && enter_stage(&worker))
        compile(&worker);
    encoded = worker_report_encode(arena, &worker.report);
    int fd = openat(worker.root, RECORD_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return fd < 0 || !write_all(fd, encoded.data, encoded.size);
}

#endif
