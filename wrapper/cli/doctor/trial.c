/* A trial compile. It runs the real pipeline, in a child that can be stopped if it hangs. */
#include "wrapper/cli/doctor/doctor.h"

#include "cache/util/clock.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/identity.h"
#include "wrapper/pipeline/pipeline.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 30, POLL_US = 2000, TEXT_LIMIT = 1 << 20, CACHE_SIZE = 256 << 20 };

static bool write_text(const char *path, const char *text) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool written = fd >= 0 && write_all(fd, text, strlen(text));
    close_fd(&fd);
    return written;
}

static const char *read_text(struct arena *arena, const char *scratch, const char *name) {
    struct bytes text;
    return read_file(arena, path_join(arena, scratch, name), TEXT_LIMIT, &text) ? text.data : "";
}

/* The user's settings, less all that would leave a mark, wait for others or hide a failure. */
static struct settings isolated(const struct settings *users, const char *scratch) {
    struct settings settings = *users;
    const struct setting none = {.text = ""}, off = {.text = "off"};
    settings.of[SETTING_DIR] = (struct setting){.text = scratch};
    settings.of[SETTING_CACHE] = (struct setting){.text = "on", .number = CACHE_ON};
    settings.of[SETTING_LOG] = settings.of[SETTING_REMOTE] = none;
    settings.of[SETTING_REMOTE_EXEC] = settings.of[SETTING_FALLBACK] = off;
    settings.of[SETTING_MEMORY] = off;
    return settings;
}

static bool redirect_streams(const char *path) {
    int input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    int output = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    return dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
           dup2(output, STDERR_FILENO) >= 0;
}

/* In the child. Returns the code to exit with. */
static int compile_twice(const struct cli *cli, const struct compiler *compiler,
                         const char *scratch, const char *source) {
    struct arena *arena = cli->arena;
    struct settings settings = isolated(cli->settings, scratch);
    struct store store;
    struct call call = *cli->call;
    const char *words[] = {"-c", source, "-o", path_with_extension(arena, source, ".o"), NULL};
    if (!redirect_streams(path_join(arena, scratch, "messages")))
        return 1;
    store_init(&store, folder_at(arena, scratch, CACHE_SIZE));
    call.step.settings = &settings;
    call.step.store = &store;
    call.step.compiler = *compiler;
    call.arguments = strvec_of(arena, words);
    call.has_streams = true;

    struct identity identity = step_identity(&call.step);
    if (identity.family)
        write_text(path_join(arena, scratch, "identity"),
                   arena_format(arena, "%s %u.%u.%u", family_name(identity.family),
                                identity.version[0], identity.version[1], identity.version[2]));
    for (int round = 0; round < 2 && !call.wait_status; round++) {
        unlink(words[3]);
        call.settled = false;
        call.started_ns = clock_steady_ns();
        pipeline_run(&call);
    }
    if (!call.wait_status && access(words[3], F_OK) != 0) {
        fputs("it succeeded, but wrote no object file\n", stderr);
        return 1;
    }
    return WIFSIGNALED(call.wait_status) ? 128 + WTERMSIG(call.wait_status)
                                         : WEXITSTATUS(call.wait_status);
}

/* False if it had to be killed. Its monitor then ends the compiler. */
static bool wait_for(pid_t child, int *status) {
    uint64_t deadline = clock_steady_ms() + 1000 * PATIENCE_SECONDS;
    while (waitpid(child, status, WNOHANG) == 0) {
        if (clock_steady_ms() > deadline) {
            kill(child, SIGKILL);
            waitpid(child, status, 0);
            return false;
        }
        clock_sleep_us(POLL_US);
    }
    return true;
}

static const char *describe_failure(struct arena *arena, const char *messages, int status) {
    struct strvec lines = strvec_split(arena, messages, '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (strstr(lines.items[i], "error"))
            return lines.items[i];
    if (lines.count && *lines.items[0])
        return lines.items[0];
    return arena_format(arena, "it exited with %d",
                        WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

static void keep_last(const struct record *record, void *last) {
    if (record_is_call(record))
        *(struct record *)last = *record;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    remove(path);
    return 0;
}

static void run_trial(const struct cli *cli, const struct compiler *compiler, const char *scratch,
                      const char *source, struct trial *trial) {
    struct arena *arena = cli->arena;
    int status = 0;
    fflush(stdout);
    pid_t child = fork();
    if (child == 0)
        _exit(compile_twice(cli, compiler, scratch, source));
    if (child < 0)
        trial->obstacle = arena_concat(arena, "no process can be started: ", strerror(errno));
    else if (!wait_for(child, &status))
        trial->failure = arena_format(arena, "it did not finish in %d s", PATIENCE_SECONDS);
    else if (status)
        trial->failure = describe_failure(arena, read_text(arena, scratch, "messages"), status);
    struct folder folder = folder_at(arena, scratch, CACHE_SIZE);
    journal_scan(&folder, false, 0, keep_last, &trial->last);
    trial->identity = read_text(arena, scratch, "identity");
}

struct trial doctor_try(const struct cli *cli, const struct compiler *compiler,
                        const char *extension) {
    enum { OPEN_FOLDERS = 8 };
    struct arena *arena = cli->arena;
    struct trial trial = {.identity = ""};
    char *scratch = path_join(arena, temporary_directory(), "ccshim-doctor-XXXXXX");
    bool made = mkdtemp(scratch);
    const char *source = arena_format(arena, "%s/trial%s", scratch, extension);
    if (made && write_text(source, "#include <stddef.h>\nsize_t trial(void);\n"
                                   "size_t trial(void) { return sizeof(int); }\n"))
        run_trial(cli, compiler, scratch, source, &trial);
    else
        trial.obstacle = arena_format(arena, "%s: %s", temporary_directory(), strerror(errno));
    if (made)
        nftw(scratch, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    return trial;
}
