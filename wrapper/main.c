/* Works out what ccshim was called as, and hands over to a command or to the pipeline. */
#include "cache/util/clock.h"
#include "cache/util/files.h"
#include "cache/util/os.h"
#include "cache/util/paths.h"
#include "wrapper/cli/cli.h"
#include "wrapper/message.h"
#include "wrapper/pipeline.h"
#include "wrapper/run/signals.h"

#include <limits.h>
#include <unistd.h>

/* Static, so that it is all still good after a longjmp. */
static jmp_buf exhausted;
static struct arena arena = {.on_exhaustion = &exhausted};
static struct settings settings;
static struct store store;
static struct call call;

/* Takes the compiler's name off the arguments if it is there. NULL if this is a command. */
static const char *choose_compiler(const char *invoked_as, struct strvec *arguments) {
    if (has_suffix(invoked_as, "ccshim-cc"))
        return settings.of[SETTING_CC].text;
    if (has_suffix(invoked_as, "ccshim-c++"))
        return settings.of[SETTING_CXX].text;
    if (!after_prefix(invoked_as, "ccshim"))
        return invoked_as;
    if (!arguments->count || cli_knows(arguments->items[0]))
        return NULL;
    const char *name = arguments->items[0];
    struct strvec rest = {0};
    strvec_extend(&arena, &rest, (struct strvec){arguments->items + 1, arguments->count - 1});
    *arguments = rest;
    /* As when CC is a drop-in and a launcher is set too. */
    return matches_any(path_name(name), "ccshim ccshim-c*")
               ? choose_compiler(path_name(name), arguments)
               : name;
}

static int wrap(const char *name) {
    const char *problem;
    int failure = compiler_find(&store.memo, name, call.self, &call.step.compiler, &problem);
    if (compiler_is_nested() && !failure)
        return pipeline_pass_through(&call);
    for (size_t i = 0; i < settings.problems.count; i++)
        say(&arena, "%s", settings.problems.items[i]);
    if (failure) {
        say(&arena, "%s", problem);
        return failure;
    }
    pipeline_run(&call);
    return signals_mirror(call.account.wait_status);
}

static int run(char **argv) {
    char cwd[PATH_MAX];
    call.step =
        (struct step){.arena = &arena, .settings = &settings, .store = &store, .stdin_fd = -1};
    call.step.cwd = getcwd(cwd, sizeof cwd) && *cwd == '/' ? arena_string(&arena, cwd) : NULL;
    call.self = os_invoked_path(&arena);
    call.arguments = strvec_of(&arena, (const char *const *)argv + 1);
    settings_load(&arena, &settings, call.self, call.step.cwd);

    /* A nested call leaves the cache alone, lest the step around it be taken for another cache. */
    const char *name = choose_compiler(path_name(argv[0]), &call.arguments);
    struct folder folder =
        folder_at(&arena, name && compiler_is_nested() ? "" : settings.of[SETTING_DIR].text,
                  settings.of[SETTING_MAX_SIZE].number);
    folder.read_only = name && settings.of[SETTING_CACHE].number == CACHE_READ_ONLY;
    store_init(&store, folder);
    return name ? wrap(name)
                : cli_run(&(struct cli){&arena, &settings, &store, call.step.cwd}, call.arguments);
}

/* The compiler may yet manage in the memory that ccshim could not. */
static int survive_exhaustion(void) {
    static const char complaint[] = "ccshim: out of memory\n";
    static struct arena reserve;
    if (call.account.settled)
        return signals_mirror(call.account.wait_status);
    call.step.arena = &reserve;
    if (call.step.compiler.path)
        return pipeline_pass_through(&call);
    write_all(STDERR_FILENO, complaint, sizeof complaint - 1);
    return 1;
}

int main(int argc, char **argv) {
    if (argc < 1)
        return 2;
    call.account.started_ns = clock_steady_ns();
    signals_init();
    if (setjmp(exhausted))
        return survive_exhaustion();
    /* Commands flush their own output, and a hit has no time to spare for exit handlers. */
    _exit(run(argv));
}
