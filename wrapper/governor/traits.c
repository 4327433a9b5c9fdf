#include "wrapper/governor/traits.h"

#include "wrapper/compiler/jobserver.h"
#include "wrapper/step/context.h"
#include "wrapper/step/scripted.h"

bool step_is_a_question(const struct step *step) {
    return !step->command.source && !command_find(&step->command, ROLE_OUTPUT, NULL);
}

static bool is_pipe(const char *path) {
    struct stat status;
    return !strcmp(path, "-") || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode));
}

bool step_uses_a_pipe(const struct step *step) {
    const struct command *command = &step->command;
    const struct argument *output = command_find(command, ROLE_OUTPUT, NULL);
    return (output ? is_pipe(output->value) : command->mode == MODE_PREPROCESS) ||
           (command->source && step->stdin_fd < 0 && is_pipe(command->source->value)) ||
           step_uses_descriptors(step);
}

static bool is_special(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !is_null_device(&status);
}

/* With the cache off the step has no key, so its variables have not been looked at. */
static bool may_do_more(struct step step) {
    step.environment = environment_for_key(step.arena, step_variables(&step), step.settings,
                                           &step.store->memo, step.compiler.path);
    step.opaque = step.command.opaque;
    return step.environment.preloads || step_has(&step, TRAIT_SCRIPTED) || step_may_append(&step) ||
           step_may_run_scripts(&step);
}

bool step_only_compiles(const struct step *step) {
    const char *output = step_output(step);
    if (output && is_special(output))
        return false;
    FOR_ARGUMENTS (argument, &step->command)
        if (argument->option->role == ROLE_INPUT &&
            (is_special(argument->value) || (output && same_file_at(argument->value, output)) ||
             (!strcmp(argument->value, "-") && step->stdin_fd < 0)))
            return false;
    /* Any link by gcc may be an LTO link, and take job slots that it would never give back. */
    return !(step->command.mode == MODE_LINK && jobserver_is_offered()) && !may_do_more(*step);
}
