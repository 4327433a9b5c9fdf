#include "wrapper/remote_exec/exec_request.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/governor/peaks.h"
#include "wrapper/step/probe.h"
#include "wrapper/step/scripted.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Of a FIELD_VARIABLE. */
static const char *variable_name(struct arena *arena, const char *word) {
    return arena_copy(arena, word + 1, strcspn(word + 1, "="));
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
    FOR_ARGUMENTS (argument, &step->command)
        if (argument->option->role == ROLE_HEADER && stat(argument->value, &status) == 0 &&
            S_ISFIFO(status.st_mode))
            return true;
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

const char *exec_request_obstacle(const struct step *step) {
    const struct command *command = &step->command;
    const struct compiler_family *family = step_family(step);
    if (probe_of(step))
        return "it is a probe";
    if (family->has_own_syntax ? !family->makes_object(command)
                               : command->mode != MODE_OBJECT && command->mode != MODE_ASSEMBLY)
        return command->mode == MODE_LINK &&
                       !(command->source && command->source->language >= LANGUAGE_DIALECT)
                   ? "it is a link"
                   : "it makes no object";
    if ((!command_compiles(command) && !step->stage) || step->stdin_fd >= 0 ||
        !writes_a_file(step) || includes_a_pipe(step))
        return "its source or its output is not a plain file";
    if (reads_users_variable(step))
        return "it depends on a variable of key_env";
    if (command->native)
        return "it asks for this machine's processor";
    if (step->environment.preloads || step_has(step, TRAIT_SCRIPTED) ||
        step_may_run_scripts(step) ||
        !step_compiler_has(step, family->has_own_syntax ? PROGRAM_MULTI_PASS : PROGRAM_C_DRIVER))
        return "it runs a script or a program that ccshim does not know";
    return NULL;
}

const char *exec_request_obstacle_in(const struct constraints *constraints) {
    if (constraints->context & (1U << CONTEXT_ENVIRONMENT))
        return "it runs a script or a program that ccshim does not know";
    return constraints->context & (1U << CONTEXT_PROCESSOR) ? "it asks for this machine's processor"
                                                            : NULL;
}

static void add_variable(struct arena *arena, struct strvec *environment, const char *name) {
    const char *value = getenv(name);
    if (value)
        strvec_push(arena, environment, arena_format(arena, "%s=%s", name, value));
}

/* `words` are FIELD_VARIABLEs. */
static void add_variables(struct arena *arena, struct strvec *environment, struct strvec words,
                          const char *withheld) {
    for (size_t i = 0; i < words.count; i++) {
        const char *name = variable_name(arena, words.items[i]);
        if (*words.items[i] == *FIELD_VARIABLE && !matches_any(name, withheld))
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
    add_variables(arena, &environment, context_fields(step, CONTEXT_DISPLAY), "CCSHIM_*");
    add_variables(arena, &environment, context_fields(step, CONTEXT_EPOCH), "CCSHIM_*");
    add_variables(arena, &environment, context_fields(step, CONTEXT_FAMILY_ENVIRONMENT),
                  "*KEY* *TOKEN* *SECRET* *PASS* *AUTH* *CRED*");
    return environment;
}

/* A server refuses a string that is not UTF-8, as a path may be. */
static const char *in_ascii(struct arena *arena, const char *text) {
    char *copy = arena_string(arena, text);
    for (unsigned char *c = (unsigned char *)copy; *c; c++)
        *c = *c >= ' ' && *c <= '~' ? *c : '?';
    return copy;
}

struct message exec_request_build(const struct input_root *root) {
    const struct step *step = root->step;
    struct arena *arena = step->arena;
    const char *output = step_output(step);
    struct job job = {step->cwd,
                      step->compiler.path,
                      output ? output : "",
                      step_argv(step, step->command.typed),
                      environment_of(step),
                      capture_would_merge(),
                      .nodes = root->nodes,
                      .node_count = root->node_count};
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct winsize size;
        job.columns[fd] = ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col + 1U : 0;
    }
    struct execution execution = {
        WORDS(arena, "./" WORKER_PROGRAM, WORKER_FLAG), peaks_portable_name(step),
        in_ascii(arena, peaks_short_subject(step)),
        .races = step->settings->of[SETTING_REMOTE_EXEC].number == EXEC_RACE};
    for (size_t i = 0; i < root->inputs.count; i++)
        *ARENA_PUSH(arena, execution.inputs.items, execution.inputs.count) = root->inputs.items[i];
    struct bytes encoded = job_encode(arena, &job);
    file_list_add(arena, &execution.inputs, JOB_FILE, cas_digest_of(encoded))->content = encoded;
    return (struct message){MESSAGE_EXECUTE, .execution = execution};
}
