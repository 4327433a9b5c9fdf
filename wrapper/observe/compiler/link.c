#include "wrapper/observe/compiler/link.h"

#include "wrapper/compiler/failure.h"
#include "wrapper/observe/compiler/known_flags.h"
#include "wrapper/observe/compiler/link_list.h"
#include "wrapper/observe/compiler/link_search.h"
#include "wrapper/step/preprocessor_check.h"

#include <unistd.h>

enum { TEXT_LIMIT = 4 << 20, LIST_LIMIT = 256 << 20 };

struct link {
    struct inference *inference;
    struct link_search search;
    const char *output, *private_list;
    const char *bundle; /* The folder that dsymutil makes, or NULL. */
    uint64_t old_list;  /* The stamp of the command's own list, before the run. */
};

/* These make a linker use files of its own choosing, or tell of its arguments. */
static const char telling_variables[] =
    "LD_DEBUG* LD_DYLD_PATH=* LD_PIPELINE_FIFO=* LD_PRINT_* LD_STATS=* LD_TRACE_* LD_WARN_FILE=* "
    "LLD_REPRODUCE=* MOLD_DEBUG=* MOLD_REPRO=* RC_BUILDIT=* RC_TRACE_* RC_XBS=* GNUTARGET=*";

const char *link_first_unknown(const struct step *step) {
    const struct command *command = &step->command;
    size_t outputs;
    command_find(command, ROLE_OUTPUT, &outputs);
    if (!command->input_count || outputs > 1 || !step_output(step))
        return "a link with no input, or no clear output";
    FOR_ARGUMENTS (argument, command) {
        const char *word = command->expansion.words.items[argument->first];
        if (matches_any(word, "-flto -flto=*"))
            return "link-time optimization";
        /* g++ adds libstdc++ to a link of another language once there is any word for the linker.
         */
        if (argument->option->role == ROLE_LANGUAGE && !matches_any(argument->value, "c++ none") &&
            strstr(step->compiler.name, "++") && step_compiler_has(step, PROGRAM_READS_SPECS))
            return arena_concat(step->arena, "a link by g++ with -x ", argument->value);
        if (command_compiles(command) &&
            (is_about_dependencies(argument) || (argument->option->traits & TRAIT_SIDE_OUTPUT) ||
             (argument->language && is_header(step, argument))))
            return arena_concat(step->arena, word, " in a command that also links");
    }
    struct strvec variables = step_variables(step);
    for (size_t i = 0; i < variables.count; i++)
        if (matches_any(variables.items[i], telling_variables))
            return arena_copy(step->arena, variables.items[i], strcspn(variables.items[i], "="));
    return NULL;
}

static uint64_t stamp_at(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 ? stamp_of(&status) : 0;
}

/* They are recorded after the inputs, so that the recorder notices one that is both. */
static bool expect_outputs(struct link *link, struct outputs *outputs) {
    struct inference *inference = link->inference;
    const struct link_options *options = &link->search.options;
    outputs_expect(inference, outputs, link->output);
    /* A linker makes a new file unless the old one is empty, so its mode does not count. */
    if (recorder_has_write(inference->recorder, link->output) &&
        outputs->items[outputs->count - 1].before.st_size)
        record_remove(inference->recorder, link->output, true);
    for (size_t i = 0; i < options->outputs.count; i++)
        outputs_expect(inference, outputs, options->outputs.items[i]);
    if (link->search.toolchain.traits & LINK_MAKES_DSYM)
        link->bundle = arena_concat(inference->arena, link->output, ".dSYM");
    if (link->bundle &&
        (stamp_at(link->bundle) || !recorder_has_write(inference->recorder, link->output)))
        return refuse(inference->bypass, REASON_ODD_OUTPUT, link->bundle);
    return !inference->bypass->reason;
}

struct link *link_begin(struct inference *inference, struct outputs *outputs, struct strvec *argv) {
    struct arena *arena = inference->arena;
    struct link *link = ARENA_NEW(arena, struct link, 1);
    const struct link_options *options = &link->search.options;
    *link = (struct link){inference, .output = step_output(inference->step)};
    if (!link_search_begin(&link->search, inference) || !expect_outputs(link, outputs))
        return NULL;
    if (options->list) {
        link->old_list = stamp_at(options->list);
    } else if (failure_may_come_of_temporary_file() ||
               !(link->private_list = write_temporary(arena, bytes_of("")))) {
        refuse(inference->bypass, REASON_NO_RESOURCES, "no room for a temporary file");
        return NULL;
    } else if (options->is_macho) {
        ADD_WORDS(arena, argv, "-Xlinker", "-dependency_info", "-Xlinker", link->private_list);
    } else {
        ADD_WORDS(arena, argv, "-Xlinker",
                  arena_concat(arena, "--dependency-file=", link->private_list));
    }
    /* mold would leave a child behind to finish. */
    if (program_has(inference->programs, PROGRAM_LEAVES_CHILD))
        ADD_WORDS(arena, argv, "-Xlinker", "--no-fork");
    return link;
}

static bool says_any(struct bytes text, const char *const *phrases) {
    FOR_STRINGS (phrase, phrases)
        if (bytes_contain(text, phrase))
            return true;
    return false;
}

bool link_was_reached(const struct capture *capture, bool succeeded) {
    return succeeded || says_any(capture_text(capture, STREAM_ERR, TEXT_LIMIT),
                                 STRINGS("error: ld returned 1 exit status",
                                         "linker command failed with exit code 1 "));
}

/* The driver may know a language that ccshim does not. */
static bool has_odd_input(const struct step *step) {
    FOR_ARGUMENTS (input, &step->command)
        if (input->option->role == ROLE_INPUT && !input->language &&
            !matches_any(path_name(input->value), "*.o *.a *.so *.so.* *.dylib *.tbd"))
            return true;
    return false;
}

/* Only the failures that a probe is after: they follow from the inputs that the search has seen. */
static bool failure_is_understood(const struct link *link, const struct capture *capture) {
    struct bytes text = capture_text(capture, STREAM_ERR, TEXT_LIMIT);
    const char *const *usual = STRINGS(
        "undefined reference", "undefined symbol", "Undefined symbols", "cannot find -l",
        "unable to find library -l", "library not found", "ld: library '", "framework not found",
        "ld: framework '", "multiple definition", "duplicate symbol");
    return !link->search.is_incomplete && !has_odd_input(link->inference->step) &&
           !link->inference->sources_name_libraries && says_any(text, usual) &&
           !says_any(text, STRINGS("dependent library", "auto-link", "incompatible", "cannot open",
                                   "can't open", "can't write", "Permission denied"));
}

static bool refuse_lto(const struct link *link, const struct link_file *file) {
    return inference_refuse(
        link->inference,
        arena_concat(link->inference->arena, "link-time optimization of ", file->path));
}

/* An input that the search did not find may have been sought in every folder too. */
static void seek_again(struct link_search *search, const char *path) {
    struct arena *arena = search->inference->arena;
    struct link_options *options = &search->options;
    const char *stem = path_with_extension(arena, path_name(path), "");
    link_add_once(arena, &options->names, path_name(path));
    strvec_push(arena, &options->files, path_name(path));
    if (after_prefix(stem, "lib"))
        link_add_once(arena, &options->libraries, after_prefix(stem, "lib"));
    if (strstr(path, ".framework/"))
        link_add_once(arena, &options->frameworks, stem);
}

static bool add_listed(struct link *link, const struct link_list *list) {
    struct inference *inference = link->inference;
    struct link_search *search = &link->search;
    struct strvec temporaries = {0};
    const char *gone = NULL;
    bool has_blind_spot = search->is_incomplete || inference->sources_name_libraries;
    size_t sources = 0;
    FOR_ARGUMENTS (argument, &inference->step->command)
        sources += argument->language != LANGUAGE_NONE;
    for (size_t i = 0; i < list->read.count; i++) {
        const char *path = list->read.items[i];
        if (link_search_file(search, path)) {
            /* Something that the search cannot see into may have named it a second time. */
            if (has_blind_spot && !has_suffix(path, ".o"))
                seek_again(search, path);
            continue;
        }
        if (same_file_at(path, link->output))
            return refuse(inference->bypass, REASON_ODD_OUTPUT, path);
        if (stamp_at(path)) {
            strvec_push(inference->arena, &search->options.files, path);
            seek_again(search, path);
            continue;
        }
        /* It was not there before the run either. A linker lists an included script, and a library
         * that is described inside another's stub, by the name that it has there. */
        if (table_get(&search->visited, bytes_of(path)))
            continue;
        link_add_once(inference->arena, &temporaries, path);
        if (!has_suffix(path, ".o") || temporaries.count > sources)
            gone = path;
    }
    strvec_extend(inference->arena, &search->options.files, list->absent);
    if (!link_search_conclude(search, list->read))
        return false;
    for (size_t i = 0; search->for_lto && i < list->read.count; i++) {
        const struct link_file *file = link_search_file(search, list->read.items[i]);
        if (file && file->is_for_lto)
            return refuse_lto(link, file);
    }
    return !gone || refuse(inference->bypass, REASON_INPUT_CHANGED, gone);
}

/* `list` is NULL if the linker wrote none. */
static bool conclude(struct link *link, const struct capture *capture, bool succeeded,
                     const struct link_list *list) {
    struct inference *inference = link->inference;
    struct link_search *search = &link->search;
    if (!link_was_reached(capture, succeeded)) {
        if (!command_compiles(&inference->step->command) || list ||
            says_any(capture_text(capture, STREAM_ERR, TEXT_LIMIT),
                     STRINGS("collect2", "linker command", "lipo", "dsymutil")))
            refuse(inference->bypass, REASON_FAILURE, NULL);
        return false;
    }
    /* GNU ld seeks that file for the line that a message is about. */
    if (search->has_debug_link && capture->channels[STREAM_ERR].size)
        return inference_refuse(inference, "an object whose debug information is in another file");
    if (!succeeded && !failure_is_understood(link, capture))
        return refuse(inference->bypass, REASON_FAILURE, NULL);
    /* GNU ld points out an archive whose name lacks the "lib". */
    for (size_t i = 0;
         !succeeded && !search->options.is_macho && i < search->options.libraries.count; i++)
        link_add_once(inference->arena, &search->options.names,
                      arena_concat(inference->arena, search->options.libraries.items[i], ".a"));
    if (list)
        return add_listed(link, list);
    if (succeeded)
        return inference_refuse(inference, "a linker that did not list its inputs");
    return link_search_conclude(search, (struct strvec){0}) &&
           (!search->for_lto || refuse_lto(link, search->for_lto));
}

void link_finish(struct link *link, const struct capture *capture, bool succeeded) {
    struct inference *inference = link->inference;
    const struct link_search *search = &link->search;
    const char *path = link->private_list ? link->private_list : search->options.list;
    struct bytes text;
    struct link_list list;
    bool is_listed = (link->private_list || stamp_at(path) != link->old_list) &&
                     read_file(inference->arena, path, LIST_LIMIT, &text) &&
                     link_list_parse(inference->arena, text, search->options.is_macho, &list);
    if (link->private_list)
        unlink(path);
    if (!inference->bypass->reason)
        conclude(link, capture, succeeded, is_listed ? &list : NULL);
}

static void record_bundle(struct recorder *recorder, struct arena *arena, const char *bundle) {
    struct strvec paths = WORDS(arena, bundle), names;
    for (size_t i = 0; i < paths.count; i++) {
        struct stat status;
        record_others_write(recorder, paths.items[i], true, false);
        if (lstat(paths.items[i], &status) != 0 || !S_ISDIR(status.st_mode))
            continue;
        read_folder(arena, paths.items[i], "*", &names);
        for (size_t k = 0; k < names.count; k++)
            if (!matches_any(names.items[k], ". .."))
                strvec_push(arena, &paths, path_join(arena, paths.items[i], names.items[k]));
    }
}

bool link_settle(const struct link *link, bool succeeded, struct recording *recording) {
    struct inference *inference = link->inference;
    /* mold writes into its old output, which other names of that file would show. */
    for (size_t i = 0; i < recording->effect_count; i++)
        recording->effects[i].suits_any_file &=
            !program_has(inference->programs, PROGRAM_LEAVES_CHILD);
    if (!link->bundle || !succeeded)
        return true;
    struct inference *made = inference_new(inference->step, inference->bypass);
    struct recording bundle;
    record_bundle(made->recorder, inference->arena, link->bundle);
    if (!inference_finish(made, true, &bundle))
        return false;
    for (size_t i = 0; i < bundle.effect_count; i++)
        *ARENA_PUSH(inference->arena, recording->effects, recording->effect_count) =
            bundle.effects[i];
    return true;
}
