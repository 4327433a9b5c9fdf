/* Works out what ccshim was called as, and hands over to a command or to the pipeline. */
#include "cache/util/clock.h"
#include "cache/util/files.h"
#include "cache/util/os.h"
#include "cache/util/paths.h"
#include "cache/util/wait.h"
#include "wrapper/cli/bazel/spawn.h"
#include "wrapper/cli/cli.h"
#include "wrapper/driver/agreement.h"
#include "wrapper/observe/preload/bazel.h"
#include "wrapper/pipeline/pipeline.h"
#include "wrapper/print/message.h"
#include "wrapper/process/signals.h"
#include "wrapper/step/probe.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

/* Static, so that it is all still good after a longjmp. */
static jmp_buf exhausted;
static _Alignas(max_align_t) char first_block[192 * 1024]; /* Spares most hits a mapping. */
static struct arena arena = {
    .next = first_block, .left = sizeof first_block, .on_exhaustion = &exhausted};
static struct settings settings;
static struct store store;
static struct call call;
static struct strvec explained_waits;
static bool is_only_pass, is_starved;

static bool has_standard_streams(void) {
    struct pollfd fds[] = {{0, POLLIN, 0}, {1, POLLOUT, 0}, {2, POLLOUT, 0}};
    (void)poll(fds, COUNT(fds), 0);
    /* macOS says the same of a device that it cannot poll, such as /dev/null. */
    for (size_t i = 0; i < COUNT(fds); i++)
        if ((fds[i].revents & POLLNVAL) && fcntl(fds[i].fd, F_GETFD) < 0)
            return false;
    return true;
}

/* A probe is left in silence, since build systems may take any text on its stderr for a no. */
static void explain_wait(const char *awaited) {
    struct step step = call.step;
    step.command = command_parse(&arena, call.arguments);
    if (probe_of(&step) || probe_is_likely(&step, true) || strvec_has(explained_waits, awaited))
        return;
    strvec_push(&arena, &explained_waits, awaited);
    say(&arena, "%s is waiting for %s",
        command_compiles(&step.command) ? step.command.source->value : "the link", awaited);
}

/* Returns a wait status. */
static int run_pass(const struct pass *pass) {
    const char *problem;
    call.arguments = pass->arguments;
    call.step.side = pass->side;
    call.step.needs_response_file = pass->needs_response_file;
    call.settled = false;
    int failure =
        compiler_find(&store.memo, pass->compiler, call.self, &call.step.compiler, &problem);
    if (failure) {
        say(&arena, "%s", problem);
        return failure << 8;
    }
    if (is_only_pass && (is_starved || compiler_is_nested()))
        return become_compiler(&call.step, call.arguments) << 8;
    pipeline_run(&call);
    call.started_ns = clock_steady_ns();
    return call.wait_status;
}

static int wrap(struct strvec argv) {
    for (size_t i = 0; i < settings.problems.count && !compiler_is_nested() && !is_starved; i++)
        say(&arena, "%s", settings.problems.items[i]);
    for (size_t i = 0; i < settings.warnings.count && !compiler_is_nested() && !is_starved; i++)
        say(&arena, "%s", settings.warnings.items[i]);
    struct plan plan = plan_call(&call.step, call.self, argv);
    const char *problem = plan.problem;
    int status = 0;
    plan_begin(&plan);
    wait_set_listener(explain_wait);
    is_only_pass = plan.count == 1 && !plan.dependency_file;
    for (size_t i = 0; i < plan.count && !status && !problem; i++) {
        status = run_pass(&plan.passes[i]);
        if (!status && plan.passes[i].agreement)
            problem = agreement_check(plan.passes[i].agreement, &call);
    }
    const char *unfinished = plan_finish(&arena, &plan, !status && !problem);
    problem = problem ? problem : unfinished;
    if (problem)
        say(&arena, "%s", problem);
    return problem ? 1 : signals_mirror(status);
}

static int run(char **argv) {
    char cwd[PATH_MAX];
    if (argv[1] && !strcmp(argv[1], HOOK_SPAWN_FLAG) && argv[2])
        return spawn_for_bazel(argv[0], argv + 2);
    if (!spawn_accept(&arena, argv))
        return 1;
    call.has_streams = has_standard_streams();
    call.step = (struct step){
        .arena = &arena, .settings = &settings, .store = &store, .stdin_fd = step_copy_of_stdin()};
    call.step.cwd = getcwd(cwd, sizeof cwd) && *cwd == '/' ? arena_string(&arena, cwd) : NULL;
    call.self = os_invoked_path(&arena);
    call.arguments = strvec_of(&arena, (const char *const *)argv);
    settings_load(&arena, &settings, call.self, call.step.cwd);
    call.rules = rules_of_user(&arena, &settings);

    const char *invoked_as = call.arguments.items[0] = path_name(argv[0]);
    bool is_launcher = plan_is_launcher(invoked_as);
    bool is_command = is_launcher && (!argv[1] || cli_knows(argv[1]));
    /* A nested call leaves the cache alone, lest the step around it be taken for another cache. */
    const char *dir = !is_command && compiler_is_nested() ? "" : settings.of[SETTING_DIR].text;
    store_init(&store, folder_at(&arena, dir, settings.of[SETTING_MAX_SIZE].number));
    store.former_dir = settings.network_dir;
    if (is_command)
        return cli_run(&(struct cli){&arena, &settings, &store, &call},
                       (struct strvec){call.arguments.items + 1, call.arguments.count - 1});
    store.folder.read_only = settings.of[SETTING_CACHE].number == CACHE_READ_ONLY;
    return wrap(call.arguments);
}

/* The compiler may yet manage in the memory that ccshim could not. So the call starts again with an
 * empty arena, and goes no further than finding the compiler. */
static int survive_exhaustion(char **argv) {
    static const char complaint[] = "ccshim: out of memory\n";
    if (is_only_pass && call.settled)
        return signals_mirror(call.wait_status);
    if (is_only_pass && !is_starved) {
        is_starved = true;
        explained_waits = (struct strvec){0};
        store_release(&store);
        arena_release(&arena);
        return run(argv);
    }
    write_all(STDERR_FILENO, complaint, sizeof complaint - 1);
    return 1;
}

int main(int argc, char **argv) {
    if (argc < 1)
        return 2;
    call.started_ns = clock_steady_ns();
    signals_init();
    if (setjmp(exhausted))
        return survive_exhaustion(argv);
    /* Commands flush their own output, and a hit has no time to spare for exit handlers. */
    _exit(run(argv));
}
