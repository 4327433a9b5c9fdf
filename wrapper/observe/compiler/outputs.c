#include "wrapper/observe/compiler/outputs.h"

#include "wrapper/observe/compiler/known_flags.h"

#include <fcntl.h>

static bool has_flag(const struct step *step, const char *names) {
    FOR_ARGUMENTS (argument, &step->command)
        if (matches_any(argument->option->name, names))
            return true;
    return false;
}

/* "-" for standard output, and NULL if there is none. */
static const char *main_output(const struct step *step, const struct argument *source) {
    const struct argument *output = command_find(&step->command, ROLE_OUTPUT, NULL);
    enum mode mode = step->command.mode;
    bool is_bitcode = has_flag(step, "-emit-llvm");
    if (mode == MODE_CHECK)
        return NULL;
    if (output || mode == MODE_PREPROCESS)
        return output ? output->value : "-";
    if (is_header(step, source))
        return arena_concat(step->arena, source->value, ".gch");
    return path_with_extension(step->arena, path_name(source->value),
                               mode == MODE_ASSEMBLY ? (is_bitcode ? ".ll" : ".s")
                                                     : (is_bitcode ? ".bc" : ".o"));
}

const char *outputs_dependency_file(const struct step *step, const struct argument *source) {
    const struct argument *file = command_find(&step->command, ROLE_DEPENDENCY_FILE, NULL);
    const struct argument *output = command_find(&step->command, ROLE_OUTPUT, NULL);
    FOR_ARGUMENTS (argument, &step->command)
        if (forwarded_dependency_file(argument) && is_preprocessed_first(step, source))
            return forwarded_dependency_file(argument);
    if (!has_flag(step, "-M -MM -MD -MMD") || !is_preprocessed_first(step, source))
        return NULL;
    if (file || !has_flag(step, "-MD -MMD"))
        return file ? file->value : NULL;
    return path_with_extension(step->arena, output ? output->value : path_name(source->value),
                               ".d");
}

void outputs_expect(struct inference *inference, struct outputs *outputs, const char *path) {
    struct output output = {.path = path};
    if (!path || !strcmp(path, "-"))
        return;
    if (lstat(path, &output.before) != 0)
        output.before = (struct stat){0};
    record_write(inference->recorder, path, O_WRONLY | O_CREAT | O_TRUNC, true);
    if (is_null_device(&output.before))
        return;
    *ARENA_PUSH(inference->arena, outputs->items, outputs->count) = output;
    inference_expect_output(inference, path, &output.before);
    if (!recorder_has_write(inference->recorder, path))
        refuse(inference->bypass, REASON_ODD_OUTPUT, path);
}

/* Compilers and their versions disagree about the names of some outputs. */
static const char *first_unclear_name(const struct step *step) {
    const struct command *command = &step->command;
    size_t outputs, files, styles;
    const struct argument *output = command_find(command, ROLE_OUTPUT, &outputs);
    command_find(command, ROLE_DEPENDENCY_FILE, &files);
    command_find(command, ROLE_DEPENDENCIES, &styles);
    bool is_usual =
        command->mode >= MODE_ASSEMBLY && (!output || !matches_any(output->value, "- /dev/* */"));
    if (outputs > 1 || (output && (command->mode == MODE_CHECK || command->input_count > 1)))
        return "-o";
    size_t forwarded = 0, diagnostics = 0;
    FOR_ARGUMENTS (argument, command) {
        forwarded += forwarded_dependency_file(argument) != NULL;
        diagnostics += names_diagnostics_file(argument);
    }
    if (diagnostics &&
        (diagnostics > 1 || command->input_count > 1 || architectures_of(step).count > 1))
        return "--serialize-diagnostics";
    if (forwarded &&
        (forwarded + files + styles > 1 || command->input_count > 1 || has_flag(step, "-M -MM")))
        return "the name of its dependency file";
    if (files > 1 || styles > 1 || (styles && !files && !is_usual) ||
        (files && output && has_flag(step, "-M -MM")) || (styles && has_flag(step, "-M -MM")))
        return "the name of its dependency file";
    return step_has(step, TRAIT_SIDE_OUTPUT) &&
                   (!is_usual || command->mode != MODE_OBJECT || has_flag(step, "*=single") ||
                    command->input_count > 1)
               ? "-gsplit-dwarf"
               : NULL;
}

bool outputs_expect_of_compile(struct inference *inference, struct outputs *outputs) {
    const struct step *step = inference->step;
    if (first_unclear_name(step))
        return inference_refuse(inference, first_unclear_name(step));
    FOR_ARGUMENTS (argument, &step->command)
        if (names_diagnostics_file(argument))
            outputs_expect(inference, outputs, argument->value);
    FOR_ARGUMENTS (source, &step->command) {
        if (source->option->role != ROLE_INPUT)
            continue;
        if (!source->language)
            return inference_refuse(inference, source->value);
        const char *output = main_output(step, source);
        outputs_expect(inference, outputs, outputs_dependency_file(step, source));
        outputs_expect(inference, outputs, output);
        if (output && step_has(step, TRAIT_SIDE_OUTPUT))
            outputs_expect(inference, outputs, path_with_extension(step->arena, output, ".dwo"));
    }
    return !inference->bypass->reason;
}

static const struct output *output_at(const struct outputs *outputs, const char *path) {
    for (size_t i = 0; i < outputs->count; i++)
        if (!strcmp(outputs->items[i].path, path))
            return &outputs->items[i];
    return NULL;
}

/* Whether the step would remove a file that was not there, or one that was, is unknown. */
static bool depend_on_entry(struct inference *inference, const char *path,
                            struct recording *recording) {
    struct fact *fact = ARENA_PUSH(inference->arena, recording->facts, recording->fact_count);
    struct look look;
    *fact = (struct fact){.path = path, .asks = ASK_LSTAT};
    look_at(AT_FDCWD, path, &look);
    return fact_learn(&inference->step->store->memo, AT_FDCWD, path, &look, fact);
}

bool outputs_settle(struct inference *inference, const struct outputs *outputs, bool succeeded,
                    struct recording *recording) {
    size_t kept = 0;
    /* If the driver fails by itself, it adds its messages to those in the old file. */
    FOR_ARGUMENTS (argument, &inference->step->command)
        if (!succeeded && names_diagnostics_file(argument))
            return inference_refuse(inference, "a failure with --serialize-diagnostics");
    for (size_t i = 0; i < recording->effect_count; i++) {
        struct effect effect = recording->effects[i];
        const struct output *output = output_at(outputs, effect.path);
        const struct stat *before = output ? &output->before : &(struct stat){0};
        bool is_untouched =
            effect.kind == EFFECT_REMOVE ? !before->st_mode : effect.stamp == stamp_of(before);
        /* Whether an unusual file was replaced or rewritten went unseen. */
        if (!effect.suits_plain || (succeeded && (is_untouched || effect.kind != EFFECT_WRITE)) ||
            (is_untouched && before->st_mode && !is_settled(before, inference->started_ns)) ||
            (is_untouched && !depend_on_entry(inference, effect.path, recording)))
            return refuse(inference->bypass, REASON_ODD_OUTPUT, effect.path);
        effect.before = 0;
        if (!is_untouched)
            recording->effects[kept++] = effect;
    }
    recording->effect_count = kept;
    return true;
}
