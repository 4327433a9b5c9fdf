#include "wrapper/step/step.h"

#include "cache/trace/stamp.h"
#include "wrapper/compiler/dependencies.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/step/fixed_words.h"
#include "wrapper/step/places.h"
#include "wrapper/step/roots.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

extern char **environ;

struct strvec step_variables(const struct step *step) {
    struct strvec variables = {(const char **)environ, 0}, fixed = {0};
    while (environ[variables.count])
        variables.count++;
    for (size_t i = 0; step->fixed && i < variables.count; i++)
        strvec_push(step->arena, &fixed, fixed_variable(step->arena, step->fixed, environ[i]));
    return step->fixed ? fixed : variables;
}

const char *step_variable(const struct step *step, const char *name) {
    for (char **variable = environ; *variable; variable++) {
        const char *rest = after_prefix(*variable, name);
        if (rest && *rest == '=')
            return fixed_variable(step->arena, step->fixed, *variable) + strlen(name) + 1;
    }
    return NULL;
}

const char *step_logical_cwd(const struct step *step) {
    const char *named = getenv("PWD");
    if (!named || *named != '/' || !strcmp(named, step->cwd))
        return step->cwd;
    return same_file_at(named, ".") ? named : step->cwd;
}

const char *step_output(const struct step *step) {
    const struct command *command = &step->command;
    const struct argument *output = command_find(command, ROLE_OUTPUT, NULL);
    if (output)
        return strcmp(output->value, "-") != 0 ? output->value : NULL;
    if (command->mode == MODE_OBJECT && command->input_count == 1 && !command->opaque)
        return path_with_extension(step->arena, path_name(command->source->value), ".o");
    return command->mode == MODE_LINK && command->input_count ? "a.out" : NULL;
}

struct strvec step_argv(const struct step *step, struct strvec arguments) {
    struct strvec argv = {0};
    strvec_push(step->arena, &argv, step->compiler.name);
    strvec_extend(step->arena, &argv, arguments);
    return argv;
}

struct launch step_launch(const struct step *step, struct strvec arguments) {
    return (struct launch){.path = step->compiler.path,
                           .argv = step_argv(step, arguments),
                           .variable = compiler_marker(step->arena, &step->compiler),
                           .tuning = step->settings->of[SETTING_TUNE].number ? TUNING_LOOKUPS
                                                                             : TUNING_OFF,
                           .memo = &step->store->memo,
                           .cwd = step->cwd,
                           .stdin_fd = step->stdin_fd};
}

static bool compiles_one_file(const struct step *step) {
    const struct command *command = &step->command;
    return !step->opaque && command->input_count == 1 && command->source->language &&
           (command->mode == MODE_OBJECT || command->mode == MODE_ASSEMBLY);
}

bool step_is_bare_assembly(const struct step *step) {
    const struct command *command = &step->command;
    size_t languages;
    const struct argument *named = command_find(command, ROLE_LANGUAGE, &languages);
    if (command->input_count != 1 || command->source->language != LANGUAGE_ASSEMBLY)
        return false;
    return named ? languages == 1 && named < command->source && !strcmp(named->value, "assembler")
                 : has_suffix(command->source->value, ".s");
}

bool step_is_plain_compile(const struct step *step) {
    const struct argument *source = step->command.source;
    return compiles_one_file(step) && !step_has(step, TRAIT_SIDE_OUTPUT) &&
           (source->language == LANGUAGE_C || source->language == LANGUAGE_CXX) &&
           strcmp(source->value, "-") != 0;
}

/* Compilers treat some names, and anything but a regular file, in ways of their own. */
static bool is_ordinary_output(const char *path) {
    struct stat status;
    return *path && !strchr("-@", *path) && !strchr(".", *path_name(path)) &&
           (lstat(path, &status) == 0 ? S_ISREG(status.st_mode) : errno == ENOENT);
}

static bool add_target(struct arena *arena, struct names *names, const char *target, bool escape) {
    strvec_push(arena, &names->targets, escape ? dependencies_escape(arena, target) : target);
    return dependencies_name_is_plain(target);
}

static bool name_dependencies(const struct step *step, struct names *names) {
    const struct command *command = &step->command;
    const struct argument *file = command_find(command, ROLE_DEPENDENCY_FILE, NULL);
    const struct argument *target = command_find(command, ROLE_DEPENDENCY_TARGET, NULL);
    size_t count;
    if (!command_find(command, ROLE_DEPENDENCIES, &count) || count > 1)
        return !count && !file && !target;
    names->dependencies = file ? file->value : path_with_extension(step->arena, names->main, ".d");
    FOR_ARGUMENTS (argument, command) {
        if (argument->option->role == ROLE_DEPENDENCY_FILE && argument != file)
            return false;
        if (argument->option->role != ROLE_DEPENDENCY_TARGET)
            continue;
        /* gcc puts the targets of -MT before those of -MQ. */
        if (argument->option != target->option)
            return false;
        if (!add_target(step->arena, names, argument->value,
                        !strcmp(argument->option->name, "-MQ")))
            return false;
    }
    if (!target && !add_target(step->arena, names, names->main, true))
        return false;
    return is_ordinary_output(names->dependencies) &&
           strcasecmp(path_name(names->dependencies), path_name(names->main)) != 0;
}

static struct names choose_names(const struct step *step) {
    size_t outputs;
    command_find(&step->command, ROLE_OUTPUT, &outputs);
    struct names names = {.main =
                              compiles_one_file(step) && outputs < 2 ? step_output(step) : NULL};
    if (names.main && is_ordinary_output(names.main) && !step_is_side_output(step, names.main) &&
        name_dependencies(step, &names))
        return names;
    return (struct names){0};
}

static int copy_of_stdin = -1;

int step_copy_of_stdin(void) {
    return copy_of_stdin;
}

/* A pipe is read only if its writer has finished, since the compiler might never have read it. */
static bool copy_stdin(struct step *step) {
    enum { WRITER_WAIT_MS = 100, SIZE_LIMIT = 64 << 20, LARGEST_PIPE = 1 << 20 };
    struct stat status;
    struct pollfd hangup = {STDIN_FILENO, POLLHUP, 0};
    if (fstat(STDIN_FILENO, &status) != 0 ||
        !(S_ISREG(status.st_mode)
              ? status.st_size < SIZE_LIMIT && lseek(STDIN_FILENO, 0, SEEK_CUR) == 0
          : S_ISFIFO(status.st_mode)
              ? poll(&hangup, 1, WRITER_WAIT_MS) == 1 && (hangup.revents & POLLHUP)
              : is_null_device(&status)) ||
        (step->stdin_fd = create_scratch(step->arena)) < 0)
        return false;
    struct buffer text = {.arena = step->arena};
    /* Memory must not run out once some of it has been read. */
    buffer_reserve(&text,
                   (size_t)status.st_size + (S_ISFIFO(status.st_mode) ? LARGEST_PIPE : 0) + 1);
    if (read_rest(STDIN_FILENO, &text, SIZE_LIMIT) &&
        write_all(step->stdin_fd, text.data, text.size)) {
        copy_of_stdin = step->stdin_fd;
        strvec_push(
            step->arena, &step->key_fields,
            field_for_content(step->arena, "standard input", digest_of(buffer_bytes(&text), 0)));
        return true;
    }
    /* Put back what was read. A pipe's worth always fits in a new pipe. */
    int ends[2];
    close_fd(&step->stdin_fd);
    if (lseek(STDIN_FILENO, 0, SEEK_SET) < 0 && make_pipe(ends)) {
        write_all(ends[1], text.data, text.size);
        dup2(ends[0], STDIN_FILENO);
        close_fd(&ends[0]);
        close_fd(&ends[1]);
    }
    return false;
}

/* Only to spread results over keys: the facts decide whether one holds. */
static bool add_input(struct step *step, const struct argument *input) {
    struct content content;
    if (!strcmp(input->value, "-")) {
        bool may_be_a_value =
            input > step->command.arguments && input[-1].option == &option_unknown;
        return may_be_a_value || step->stdin_fd >= 0 || copy_stdin(step);
    }
    /* Such a stage is told the name of the source, but reads only what was preprocessed. */
    if (step->stage && step_family(step)->has_own_syntax && !has_suffix(input->value, ".ii"))
        return true;
    if ((input->language || !step->opaque) && !fixed_source_for(step, input->value) &&
        content_of(&step->store->memo, input->value, &content))
        strvec_push(step->arena, &step->key_fields,
                    field_for_content(step->arena, path_name(input->value), content.outline));
    return true;
}

static void add_argument(struct step *step, struct roots *roots, const struct argument *argument) {
    struct arena *arena = step->arena;
    const struct option *option = argument->option;
    enum role role = option->role;
    if (step->names.main &&
        (role == ROLE_OUTPUT || role == ROLE_DEPENDENCY_FILE || role == ROLE_DEPENDENCY_TARGET ||
         (role == ROLE_SEED && *argument->value &&
          step->command.source->language != LANGUAGE_ASSEMBLY)))
        return;
    const char *rooted = roots ? roots_respell(roots, argument) : NULL;
    strvec_push(arena, role == ROLE_DEFINE ? &step->defines : &step->key_fields,
                arena_concat(arena, rooted ? FIELD_ROOTED_FLAG : FIELD_FLAG,
                             option_spell(arena, option, rooted ? rooted : argument->value)));
}

static void add_arguments(struct step *step) {
    const struct command *command = &step->command;
    struct command fixed;
    if (step->fixed) {
        fixed_extend_key(step);
        fixed = step_parse(step, fixed_words(step, command->expansion.words));
        command = &fixed;
    }
    if (step->opaque) {
        strvec_push(step->arena, &step->key_fields, FIELD_AS_TYPED);
        strvec_extend(step->arena, &step->key_fields,
                      fields_of_kind(step->arena, FIELD_FLAG, command->expansion.words));
        return;
    }
    const struct argument **order = command_in_order(step->arena, command);
    struct roots *roots = step->fixed || step->has_places ? NULL : roots_find(step);
    for (size_t i = 0; i < command->count; i++)
        add_argument(step, roots, order[i]);
    if (roots)
        step->roots = roots_finish(roots, &step->key_fields);
}

const char *step_uses_descriptors(const struct step *step) {
    const struct strvec words = step->command.expansion.words;
    for (size_t i = 0; i < words.count; i++)
        if ((strstr(words.items[i], "/dev/") || strstr(words.items[i], "/fd/")) &&
            matches_any(words.items[i], "*/dev/std* */dev/fd/* */dev/tty* */proc/self/fd/*"))
            return words.items[i];
    return NULL;
}

static bool is_observable(const struct step *step, struct bypass *bypass) {
    const char *zone = getenv("TZ"), *descriptor = step_uses_descriptors(step);
    if (descriptor)
        return refuse(bypass, REASON_DESCRIPTOR, descriptor);
    if (step->command.expansion.excess.reason)
        return refuse(bypass, step->command.expansion.excess.reason,
                      step->command.expansion.excess.subject);
    return !zone || strcmp(zone, ":") != 0 ||
           refuse(bypass, REASON_CLOCK, "with TZ=: it might, unseen");
}

/* Finding the roots among them would take time by the square of their number. */
static bool has_too_many_places(const struct command *command) {
    enum { MOST_PLACES = 4000 };
    size_t count = 0;
    FOR_ARGUMENTS (argument, command)
        count += *argument->value == '/';
    return count > MOST_PLACES && command->mode != MODE_LINK;
}

/* The first path that hipcc's shell may take for something else, or NULL. */
static const char *path_unfit_for_shell(const struct command *command) {
    FOR_ARGUMENTS (argument, command)
        if (argument->option->role != ROLE_DEFINE && *argument->value == '/' &&
            strpbrk(argument->value, " \t\n!\"#$&'()*;<>?[\\]`{|}"))
            return argument->value;
    return NULL;
}

void step_extend_key(struct step *step, struct strvec words) {
    strvec_extend(step->arena, &step->key_fields, words);
    step->key_fields = places_hide_all(step, step->key_fields);
    step->key.family = fields_digest(step->arena, step->key_fields);
    step->key.variant = fields_digest(step->arena, step->defines).low;
}

bool step_plan(struct step *step, struct bypass *bypass) {
    struct arena *arena = step->arena;
    if (!is_observable(step, bypass))
        return false;
    step->environment = environment_for_key(arena, step_variables(step), step->settings,
                                            &step->store->memo, step->compiler.path);
    step->opaque = step->command.opaque ? step->command.opaque : step->environment.opaque;
    if (!step->opaque && step_family(step)->has_own_syntax)
        step->opaque = step_family(step)->name;
    if (!step->opaque && !step->fixed && step_family(step)->starts_clang)
        step->opaque = path_unfit_for_shell(&step->command);
    if (!step->opaque && has_too_many_places(&step->command))
        step->opaque = "its 4,000 or more absolute paths";
    step->names = choose_names(step);
    strvec_push(arena, &step->key_fields, FIELD_KEY_VERSION);
    struct strvec places = places_find(step);
    step->has_places = places.count;
    if (step->has_places)
        step->roots = places;

    strvec_push(arena, &step->key_fields,
                arena_concat(arena, FIELD_COMPILER, step_fixed(step, step->compiler.path)));
    if (step->has_places)
        strvec_push(arena, &step->key_fields,
                    arena_format(arena, FIELD_OTHER "the directory %s, as %s", step->cwd,
                                 step_logical_cwd(step)));
    if (step_has(step, TRAIT_DECLARED))
        strvec_push(arena, &step->key_fields, FIELD_OTHER "a flag that is declared harmless");
    add_arguments(step);
    FOR_ARGUMENTS (argument, &step->command)
        if (argument->option->role == ROLE_INPUT && !add_input(step, argument))
            return refuse(bypass, REASON_STDIN, NULL);
    if (step->stage)
        strvec_extend(arena, &step->key_fields, step->stage->key_fields);
    step_extend_key(step, step->environment.words);
    return true;
}
