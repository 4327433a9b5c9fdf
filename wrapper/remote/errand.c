#include "wrapper/remote/errand.h"

#include "cache/util/clock.h"
#include "cache/util/paths.h"
#include "wrapper/command/nvcc.h"
#include "wrapper/driver/proof.h"
#include "wrapper/driver/words.h"
#include "wrapper/mend/probe.h"
#include "wrapper/run/observe.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The flags with which nvcc stops short of linking, besides -c. */
static const char nvcc_phases[] =
    "--compile -dc --device-c -dw --device-w -cubin --cubin -fatbin --fatbin -ptx --ptx";

/* Of a WORD_VARIABLE. */
static const char *variable_name(struct arena *arena, const char *word) {
    return arena_copy(arena, word + 1, strcspn(word + 1, "="));
}

static bool compiles_for_nvcc(const struct command *command) {
    bool compiles = command->mode == MODE_OBJECT;
    for (size_t i = 0; i < command->expansion.words.count; i++) {
        const char *word = command->expansion.words.items[i];
        if (matches_any(word, "-dlink --device-link -lib --lib"))
            return false;
        compiles |= command->mode == MODE_LINK && matches_any(word, nvcc_phases);
    }
    return compiles;
}

static bool writes_a_file(const struct step *step) {
    const struct argument *output = command_find(&step->command, ROLE_OUTPUT, NULL);
    struct stat status;
    return !output ||
           (strcmp(output->value, "-") != 0 &&
            (lstat(output->value, &status) == 0 ? S_ISREG(status.st_mode) : errno == ENOENT));
}

/* A scan would drain it. */
static bool includes_a_pipe(const struct step *step) {
    struct stat status;
    FOR_ARGUMENTS (argument, &step->command) {
        if (argument->option->role == ROLE_HEADER && stat(argument->value, &status) == 0 &&
            S_ISFIFO(status.st_mode))
            return true;
    }
    return false;
}

/* Its value may be a secret, and a worker's inputs are there for anyone who can read the cache. */
static bool reads_users_variable(const struct step *step) {
    const char *patterns = step->settings->of[SETTING_KEY_ENV].text;
    struct strvec words = step->environment.words;
    for (size_t i = 0; *patterns && i < words.count; i++)
        if (matches_any(variable_name(step->arena, words.items[i]), patterns))
            return true;
    return false;
}

const char *errand_obstacle(const struct step *step) {
    const struct command *command = &step->command;
    bool is_nvcc = nvcc_is_named(step->compiler.path);
    if (probe_of(step))
        return "it is a probe";
    if (is_nvcc ? !compiles_for_nvcc(command)
                : command->mode != MODE_OBJECT && command->mode != MODE_ASSEMBLY)
        return command->mode == MODE_LINK &&
                       !(command->source && command->source->language == LANGUAGE_OTHER)
                   ? "it is a link"
                   : "it makes no object";
    if (!command->source || !command->source->language || step->stdin_fd >= 0 ||
        !writes_a_file(step) || includes_a_pipe(step))
        return "its source or its output is not a plain file";
    if (reads_users_variable(step))
        return "it depends on a variable of key_env";
    if (command->native)
        return "it asks for this machine's processor";
    enum program_kind kind = program_kind_of(&step->store->memo, step->compiler.path);
    if (step->environment.preloads || step_has(step, TRAIT_SCRIPTED) ||
        !(is_nvcc ? kind == PROGRAM_OFFLOAD : kind == PROGRAM_GCC || kind == PROGRAM_CLANG))
        return "it runs a script or a program that ccshim does not know";
    return NULL;
}

const char *errand_obstacle_in(const struct terms *terms) {
    if (terms->ties & (1U << TIE_ENVIRONMENT))
        return "it runs a script or a program that ccshim does not know";
    return terms->ties & (1U << TIE_PROCESSOR) ? "it asks for this machine's processor" : NULL;
}

static const char *source_for_shortcut(const struct step *step) {
    return step_is_plain_compile(step) ? step->command.source->value : NULL;
}

/* Some flags write files even when the compiler only preprocesses. */
static struct strvec scan_arguments(const struct step *step) {
    struct strvec all = preprocessor_arguments(step, (struct strvec){0}), kept = {0};
    for (size_t i = 0; i + 1 < all.count; i++) {
        const char *word = all.items[i];
        if (!matches_any(word, nvcc_phases) &&
            !matches_any(word, "-save-temps* --save-temps -keep --keep -Wp,-M* -ftime-trace*"))
            strvec_push(step->arena, &kept, word);
    }
    strvec_push(step->arena, &kept, "-M");
    return kept;
}

void errand_distrust_shallow(const struct step *step) {
    int64_t now = clock_wall_ns() / NS_PER_SECOND;
    memo_put(&step->store->memo, MEMO_SHALLOW_FAILED, bytes_of(step->compiler.path), &now,
             sizeof now);
}

/* Only the system's own gcc is known to have no folder but /usr/local/include that must be sent. */
static bool shallow_may_suffice(const struct step *step) {
    enum { DISTRUST_SECONDS = 600 };
    int64_t when, now = clock_wall_ns() / NS_PER_SECOND;
    FOR_ARGUMENTS (argument, &step->command) {
        if (matches_any(argument->option->name, "*sysroot* -B -nostdinc"))
            return false;
    }
    return matches_any(step->compiler.path, "/usr/bin/* /bin/*") &&
           matches_any(path_name(step->compiler.path), "cc c++ gcc g++ gcc-* g++-*") &&
           !(memo_get(&step->store->memo, MEMO_SHALLOW_FAILED, bytes_of(step->compiler.path), &when,
                      sizeof when) &&
             when <= now && now - when < DISTRUST_SECONDS);
}

enum scan errand_next_scan(struct view *view, enum scan last) {
    const struct step *step = view->step;
    bool is_gcc = program_kind_of(&step->store->memo, step->compiler.path) == PROGRAM_GCC;
    if (last >= SCAN_LISTED || !is_gcc || !step_is_plain_compile(step) ||
        !view_borrows(view, step->compiler.path))
        return SCAN_OBSERVED;
    return !last && shallow_may_suffice(step) ? SCAN_SHALLOW : SCAN_LISTED;
}

/* gcc -v shows where it looks for headers, a line each, and for its assembler. */
static void add_search_folders(struct view *view, const char *text) {
    struct arena *arena = view->step->arena;
    struct strvec lines = strvec_split(arena, text, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        const char *list = after_prefix(lines.items[i], "COMPILER_PATH=");
        struct strvec folders = list ? strvec_split(arena, list, ':') : (struct strvec){0};
        for (size_t f = 0; f < folders.count; f++)
            view_add(view, path_join(arena, folders.items[f], "as"), ASK_READ);
        if (*lines.items[i] == ' ')
            view_add(view, lines.items[i] + 1, 0);
    }
}

static bool scan_listed(struct view *view, bool is_shallow) {
    static const char *const shallow[] = {"-nostdinc", "-MG", "-idirafter", "/usr/local/include",
                                          NULL};
    const struct step *step = view->step;
    struct capture capture;
    struct dependencies listed;
    struct strvec arguments = scan_arguments(step);
    strvec_push(step->arena, &arguments, "-v");
    if (is_shallow)
        strvec_extend(step->arena, &arguments, strvec_of(step->arena, shallow));
    bool scanned = ask_compiler(step, arguments, &capture);
    add_search_folders(view, capture_text(&capture, STREAM_ERR, TEXT_SIZE_LIMIT).data);
    /* What a list with an unusual name leaves out shows in the worker's facts. */
    if (scanned && dependencies_parse(step->arena,
                                      capture_text(&capture, STREAM_OUT, TEXT_SIZE_LIMIT), &listed))
        for (size_t i = 0; i < listed.files.count; i++)
            /* -MG lists <vector> as if it lay here, where a program may have that name. */
            if (!is_shallow || strpbrk(listed.files.items[i], "./"))
                view_add(view, listed.files.items[i], ASK_READ);
    capture_release(&capture);
    return scanned;
}

static bool scan_observed(struct view *view) {
    const struct step *step = view->step;
    struct capture capture = capture_new(step->arena, true);
    struct launch launch = step_launch(step, scan_arguments(step));
    struct report report;
    launch.capture = &capture;
    launch.source = source_for_shortcut(step);
    launch.gives_up = true;
    /* A source may include /dev/stdin, which can be read only once. */
    if ((launch.stdin_fd = create_scratch(step->arena)) < 0)
        return false;
    observe(step->arena, &launch, false, observe_habit(step->arena, &step->command), &report);
    close_fd(&launch.stdin_fd);
    capture_release(&capture);
    if (report.interrupted_by)
        kill(getpid(), report.interrupted_by);
    /* A flag that ccshim does not know made the scan write, and the compile is to write that
     * instead. */
    for (size_t i = 0; i < report.findings.effect_count; i++)
        if (report.findings.effects[i].replace)
            unlink(report.findings.effects[i].path);
    view_add_facts(view, &report.findings);
    /* nvcc cannot scan every command, and what it lacks shows in the worker's facts. */
    return report.ending == ENDING_RAN &&
           ((!report.wait_status && !report.refusal.reason) || nvcc_is_named(step->compiler.path));
}

bool errand_scan(struct view *view, enum scan scan) {
    return scan == SCAN_OBSERVED ? scan_observed(view) : scan_listed(view, scan == SCAN_SHALLOW);
}

static void add_variable(struct arena *arena, struct strvec *environment, const char *name) {
    const char *value = getenv(name);
    if (value)
        strvec_push(arena, environment, arena_format(arena, "%s=%s", name, value));
}

/* `words` are WORD_VARIABLEs. */
static void add_variables(struct arena *arena, struct strvec *environment, struct strvec words,
                          const char *withheld) {
    for (size_t i = 0; i < words.count; i++) {
        const char *name = variable_name(arena, words.items[i]);
        if (*words.items[i] == *WORD_VARIABLE && !matches_any(name, withheld))
            add_variable(arena, environment, name);
    }
}

/* Only the variables that a result may depend on: the rest may hold secrets. */
static struct strvec environment_of(const struct step *step) {
    struct arena *arena = step->arena;
    struct strvec environment = {0};
    add_variable(arena, &environment, "PATH");
    add_variable(arena, &environment, "PWD");
    strvec_push(arena, &environment, arena_concat(arena, "TMPDIR=", temporary_directory()));
    add_variables(arena, &environment, step->environment.words, "CCSHIM_*");
    add_variables(arena, &environment, tie_words(step, TIE_DISPLAY), "CCSHIM_*");
    add_variables(arena, &environment, tie_words(step, TIE_EPOCH), "CCSHIM_*");
    if (nvcc_is_named(step->compiler.path))
        add_variables(arena, &environment, tie_words(step, TIE_NVCC_ENVIRONMENT),
                      "*KEY* *TOKEN* *SECRET* *PASS* *AUTH* *CRED*");
    return environment;
}

struct message errand_request(const struct view *view) {
    const struct step *step = view->step;
    struct arena *arena = step->arena;
    const char *output = step_output(step), *source = source_for_shortcut(step);
    struct job job = {step->cwd,
                      step->compiler.path,
                      output ? output : "",
                      source ? source : "",
                      step_argv(step, step->command.typed),
                      environment_of(step),
                      capture_would_merge(),
                      .nodes = view->nodes,
                      .node_count = view->node_count};
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct winsize size;
        job.columns[fd] = ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col + 1U : 0;
    }
    struct message request = {MESSAGE_EXECUTE,
                              step->settings->of[SETTING_REMOTE_EXEC].number == EXEC_RACE,
                              .text = "./" WORKER_PROGRAM "\n" WORKER_FLAG};
    for (size_t i = 0; i < view->inputs.item_count; i++) {
        struct item *input = message_add(arena, &request, NULL);
        *input = view->inputs.items[i];
        input->number = !strcmp(input->name, WORKER_PROGRAM);
    }
    struct item *item = message_add(arena, &request, JOB_FILE);
    item->data = job_encode(arena, &job);
    item->digest = cas_digest_of(item->data);
    return request;
}
