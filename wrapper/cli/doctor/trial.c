#include "wrapper/cli/doctor/trial.h"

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

bool trial_write(const char *path, const char *text) {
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
    int output = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    return dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
           dup2(output, STDERR_FILENO) >= 0;
}

static const char *in_checkout(const struct trial *trial, struct trial_round round,
                               const char *name) {
    return arena_format(trial->cli->arena, "%s/%s/%s", trial->scratch, round.checkout, name);
}

static const char *source_of(const struct trial *trial, struct trial_round round) {
    return arena_concat(trial->cli->arena, in_checkout(trial, round, "trial"), trial->extension);
}

/* Each checkout has a source of its own, except the two that are to share a result. */
static bool make_checkout(const struct trial *trial, struct trial_round round) {
    const char *text = arena_format(trial->cli->arena,
                                    "#include <stddef.h>\n#include \"trial.h\"\n"
                                    "size_t trial(void) { return %d; }\n",
                                    round.enters);
    if (access(source_of(trial, round), F_OK) == 0)
        return true;
    FOR_STRINGS (name, STRINGS("", ".git", "include", "build"))
        if (mkdir(in_checkout(trial, round, name), 0700) != 0)
            return false;
    return trial_write(in_checkout(trial, round, "include/trial.h"), "size_t trial(void);\n") &&
           trial_write(source_of(trial, round), text);
}

static bool enter_build_folder(const struct trial *trial, struct trial_round round,
                               struct step *step) {
    struct compiler *compiler = &step->compiler;
    if (step->cwd) {
        const char *rest = after_prefix(compiler->path, "./");
        compiler->path = path_join(step->arena, step->cwd, rest ? rest : compiler->path);
        if (strchr(compiler->name, '/'))
            compiler->name = *compiler->name == '/' ? compiler->name : compiler->path;
    }
    step->cwd = in_checkout(trial, round, "build");
    return chdir(step->cwd) == 0 && setenv("PWD", step->cwd, 1) == 0;
}

/* In the child. The command is as CMake would write it. Returns the code to exit with. */
static int compile(const struct trial *trial, struct trial_round round, const char *object) {
    struct arena *arena = trial->cli->arena;
    const char *scratch = trial->scratch;
    struct settings settings = isolated(trial->cli->settings, scratch);
    struct store store;
    struct call call = *trial->cli->call;
    store_init(&store, folder_at(arena, scratch, CACHE_SIZE));
    call.step.settings = &settings;
    call.step.store = &store;
    call.step.compiler = trial->compiler;
    if (!redirect_streams(path_join(arena, scratch, "messages")) ||
        (round.enters && !enter_build_folder(trial, round, &call.step)) ||
        (round.variable && setenv(round.variable, path_name(scratch), 1) != 0))
        return 1;
    call.arguments = (struct strvec){0};
    strvec_extend(arena, &call.arguments, trial->flags);
    if (round.flag)
        strvec_push(arena, &call.arguments, round.flag);
    ADD_WORDS(arena, &call.arguments,
              arena_concat(arena, "-I", in_checkout(trial, round, "include")), "-c",
              source_of(trial, round), "-o", round.enters ? path_name(object) : object);
    if (round.as_typed.count) {
        call.arguments = round.as_typed;
        settings.of[SETTING_MEND] = settings.of[SETTING_RELOCATE] = (struct setting){.text = "off"};
    }
    call.has_streams = true;

    struct identity identity = step_identity(&call.step);
    if (identity.family)
        trial_write(path_join(arena, scratch, "identity"),
                    arena_format(arena, "%s %u.%u.%u", family_name(identity.family),
                                 identity.version[0], identity.version[1], identity.version[2]));
    call.settled = false;
    call.started_ns = clock_steady_ns();
    pipeline_run(&call);
    if (!call.wait_status && access(object, F_OK) != 0) {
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

const char *trial_begin(struct trial *trial) {
    struct arena *arena = trial->cli->arena;
    char *scratch = path_join(arena, temporary_directory(), "ccshim-doctor-XXXXXX");
    if (!mkdtemp(scratch))
        return arena_format(arena, "%s: %s", temporary_directory(), strerror(errno));
    trial->scratch = file_real_path(arena, scratch);
    return NULL;
}

struct trial_outcome trial_compile(const struct trial *trial, struct trial_round round) {
    struct arena *arena = trial->cli->arena;
    const char *object = round.as_typed.count ? round.as_typed.items[round.as_typed.count - 1]
                                              : in_checkout(trial, round, "build/trial.o");
    struct folder folder = folder_at(arena, trial->scratch, CACHE_SIZE);
    struct trial_outcome outcome = {0};
    int status = 0;
    if (!make_checkout(trial, round)) {
        outcome.obstacle = arena_format(arena, "%s: %s", temporary_directory(), strerror(errno));
        return outcome;
    }
    unlink(object);
    unlink(folder_file(&folder, "journal"));
    fflush(stdout);
    pid_t child = fork();
    if (child == 0)
        _exit(compile(trial, round, object));
    if (child < 0)
        outcome.obstacle = arena_concat(arena, "no process can be started: ", strerror(errno));
    else if (!wait_for(child, &status))
        outcome.failure = arena_format(arena, "it did not finish in %d s", PATIENCE_SECONDS);
    else if (status)
        outcome.failure =
            describe_failure(arena, read_text(arena, trial->scratch, "messages"), status);
    journal_scan(&folder, false, 0, keep_last, &outcome.call);
    if (trial_ran(&outcome) && !outcome.call.why)
        outcome.obstacle = "nothing could be recorded";
    if (!read_file(arena, object, CACHE_SIZE, &outcome.object))
        outcome.object = (struct bytes){"", 0};
    return outcome;
}

bool trial_made(const struct trial_outcome *outcome, struct bytes expected) {
    return expected.size && outcome->object.size == expected.size &&
           !memcmp(outcome->object.data, expected.data, expected.size);
}

const char *trial_identity(const struct trial *trial) {
    return trial->scratch ? read_text(trial->cli->arena, trial->scratch, "identity") : "";
}

void trial_end(const struct trial *trial) {
    enum { OPEN_FOLDERS = 8 };
    if (trial->scratch)
        nftw(trial->scratch, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}
