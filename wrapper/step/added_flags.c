#include "wrapper/step/added_flags.h"

#include "wrapper/compiler/flag_files.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/mentions/mentions.h"
#include "wrapper/step/fixed_words.h"
#include "wrapper/step/roots.h"

#include <stdlib.h>

enum { SIZE_LIMIT = 1 << 20 };

struct opened_file {
    struct fact *fact;
    const char *name; /* By which a flag or another file led to it. */
};

struct reading {
    const struct step *step;
    const struct finished_run *run;
    struct opened_file *opened;
    size_t count;
    struct flag_files files;
};

/* Compilers seek a name in folders of their own, or make it absolute. */
static bool is_called(const struct fact *fact, const char *name) {
    size_t length = strlen(fact->path), tail = strlen(name);
    if (!fact_has_content(fact) || (fact->asks & ASK_RUN) ||
        strcmp(path_name(fact->path), path_name(name)) != 0)
        return false;
    return (has_suffix(fact->path, name) &&
            (length == tail || fact->path[length - tail - 1] == '/')) ||
           same_file_at(fact->path, name);
}

static const char *read_as_opened(void *context, const char *name, const char **path) {
    struct reading *reading = context;
    struct arena *arena = reading->step->arena;
    const struct fact *found = NULL;
    struct bytes text;
    FOR_FACTS (fact, &reading->run->report->recording) {
        if (!is_called(fact, name))
            continue;
        reading->files.is_unreadable |=
            found && !digest_equal(found->content.digest, fact->content.digest);
        *ARENA_PUSH(arena, reading->opened, reading->count) = (struct opened_file){fact, name};
        fact->asks |= ASK_VERBATIM;
        found = fact;
    }
    if (!found)
        return NULL;
    *path = path_join(arena, reading->step->cwd, found->path);
    if (read_file(arena, found->path, SIZE_LIMIT, &text) && strlen(text.data) == text.size &&
        digest_equal(digest_of(text, 0), found->content.digest))
        return text.data;
    reading->files.is_unreadable = true;
    return NULL;
}

static bool was_opened(const struct reading *reading, const struct fact *fact) {
    for (size_t i = 0; i < reading->count; i++)
        if (reading->opened[i].fact == fact)
            return true;
    return false;
}

/* The values of -specs or of --config. */
static struct strvec named_files(const struct step *step, const char *option) {
    struct strvec names = {0};
    FOR_ARGUMENTS (argument, &step->command)
        if ((argument->option->traits & TRAIT_FLAG_FILE) &&
            has_suffix(argument->option->name, option))
            strvec_push(step->arena, &names, argument->value);
    return names;
}

static bool is_one_of(const struct fact *fact, struct strvec names) {
    for (size_t i = 0; i < names.count; i++)
        if (is_called(fact, names.items[i]))
            return true;
    return false;
}

static bool is_among_facts(const struct reading *reading, const char *name) {
    FOR_FACTS (fact, &reading->run->report->recording)
        if (is_called(fact, name))
            return true;
    return false;
}

/* The gcc that ran, which may be another compiler's host; or NULL. */
static const char *find_gcc(const struct reading *reading) {
    FOR_FACTS (fact, &reading->run->report->recording)
        if (fact_has_content(fact) && (fact->asks & ASK_RUN) &&
            program_has(program_traits(&reading->step->store->memo, fact->path),
                        PROGRAM_READS_SPECS))
            return fact->path;
    return NULL;
}

static void read_specs(struct reading *reading) {
    const struct step *step = reading->step;
    const struct recording *recording = &reading->run->report->recording;
    struct strvec names = {0}, named = named_files(step, "-specs");
    FOR_FACTS (fact, recording)
        if (is_called(fact, "specs") && !is_one_of(fact, named))
            strvec_push(step->arena, &names, fact->path);
    strvec_extend(step->arena, &names, named);
    const char *gcc =
        names.count || recording_reads(recording, "*.specs") ? find_gcc(reading) : NULL;
    if (!gcc)
        return;
    struct capture capture;
    bool answered =
        compiler_ask(&step->store->memo, &(struct compiler){gcc, gcc, step->compiler.found_by},
                     WORDS(step->arena, "-dumpspecs"), &capture);
    const char *built_in = answered ? capture_text(&capture, STREAM_OUT, SIZE_LIMIT).data : "";
    capture_release(&capture);
    specs_read(&reading->files, built_in, names);
    /* A script such as musl-gcc may have named more. */
    size_t count = names.count;
    FOR_FACTS (fact, recording)
        if (fact_has_content(fact) && has_suffix(fact->path, ".specs") &&
            !was_opened(reading, fact))
            strvec_push(step->arena, &names, fact->path);
    if (names.count > count)
        specs_read(&reading->files, built_in, names);
}

/* Some builds of clang seek their files in a hidden folder under HOME. */
static bool sought_at_home(const struct reading *reading) {
    const char *home = getenv("HOME");
    FOR_FACTS (fact, &reading->run->report->recording) {
        const char *rest =
            home && has_suffix(fact->path, ".cfg") ? path_below(fact->path, home) : NULL;
        if (rest && after_prefix(rest, "/.") && !strstr(rest, "/bin/"))
            return true;
    }
    return count_matching(reading->step->command.expansion.words, "--config-user-dir=~*");
}

static void read_configurations(struct reading *reading) {
    const struct step *step = reading->step;
    struct strvec names = named_files(step, "--config");
    bool links = step->command.mode == MODE_LINK;
    /* Before version 16, clang adds .cfg to a bare name. */
    for (size_t i = 0; i < names.count; i++)
        if (strchr(names.items[i], '/') || is_among_facts(reading, names.items[i]))
            clang_config_read(&reading->files, names.items[i], links);
    /* Those that it found by its own name or its target. */
    FOR_FACTS (fact, &reading->run->report->recording)
        if (fact_has_content(fact) && has_suffix(fact->path, ".cfg") && !was_opened(reading, fact))
            clang_config_read(&reading->files, fact->path, links);
    if (sought_at_home(reading))
        strvec_push(step->arena, &reading->files.variables, "HOME");
}

/* clang makes ./a.cfg absolute, which would tie the result to the working directory. */
static void restore_relative_names(const struct reading *reading) {
    for (size_t i = 0; i < reading->count && !reading->files.names_own_folder; i++) {
        const struct opened_file *file = &reading->opened[i];
        if (*file->name != '/' && strchr(file->name, '/') &&
            run_used(reading->run, PROGRAM_READS_CONFIGURATION) &&
            same_file_at(file->fact->path, file->name))
            file->fact->path = file->name;
    }
}

/* Whether they do something that only the typed words may do, since the key is built on it. */
static bool upset_the_key(const struct command *added) {
    FOR_ARGUMENTS (argument, added) {
        enum role role = argument->option->role;
        if (role == ROLE_INPUT ? argument->language || *argument->value == '-'
                               : role != ROLE_PLAIN && role != ROLE_DEFINE &&
                                     role != ROLE_DIRECTORY && role != ROLE_HEADER)
            return true;
    }
    return added->opaque || (added->traits & TRAIT_SIDE_OUTPUT) ||
           count_containing(added->expansion.words, "charset");
}

/* Their words can be searched, but their arguments spell none, so no compiler gets them twice. */
static struct command joined(struct arena *arena, struct command added, struct command typed) {
    struct command both = typed;
    both.expansion.words = (struct strvec){0};
    strvec_extend(arena, &both.expansion.words, typed.expansion.words);
    strvec_extend(arena, &both.expansion.words, added.expansion.words);
    both.arguments = ARENA_NEW(arena, struct argument, added.count + typed.count);
    both.count = 0;
    FOR_ARGUMENTS (argument, &added)
        if (argument->option->role != ROLE_INPUT && argument->option->role != ROLE_OUTPUT &&
            argument->option->role != ROLE_PREFIX_MAP)
            both.arguments[both.count++] =
                (struct argument){argument->option, argument->value,
                                  typed.expansion.words.count + argument->first, .is_added = true};
    if (typed.source)
        both.source = &both.arguments[both.count + (size_t)(typed.source - typed.arguments)];
    FOR_ARGUMENTS (argument, &typed)
        both.arguments[both.count++] = *argument;
    both.traits |= added.traits & ~(unsigned)(TRAIT_MAPS_DEBUG | TRAIT_MAPS_MACRO);
    both.native |= added.native;
    return both;
}

struct strvec added_flags_strict_key(const struct step *step) {
    struct arena *arena = step->arena;
    struct step strict = *step;
    struct strvec fields = {0};
    if (step->fixed)
        strict.command = step_parse(step, fixed_words(step, step->command.expansion.words));
    strict.command.traits |= TRAIT_DEBUG | TRAIT_MACROS;
    const struct argument **order = command_in_order(arena, &strict.command);
    struct roots *roots = step->fixed || step->has_places ? NULL : roots_find(&strict);
    for (size_t i = 0; i < strict.command.count; i++) {
        const struct option *option = order[i]->option;
        const char *rooted = roots ? roots_respell(roots, order[i]) : NULL;
        if (option->role != ROLE_OUTPUT && option->role != ROLE_DEPENDENCY_FILE &&
            option->role != ROLE_DEPENDENCY_TARGET)
            strvec_push(
                arena, &fields,
                arena_concat(arena, rooted ? FIELD_ROOTED_FLAG : FIELD_FLAG,
                             option_spell(arena, option, rooted ? rooted : order[i]->value)));
    }
    if (roots)
        roots_finish(roots, &fields);
    return fields;
}

static void blame(const struct reading *reading, struct constraints *constraints,
                  enum tie_target target) {
    const char *file = reading->count ? reading->opened[reading->count - 1].fact->path
                                      : reading->step->compiler.name;
    ties_add(reading->step->arena, &constraints->ties,
             (struct tie){target, TIE_FLAG_FILE, NULL, file});
}

/* They join the variables that any script mentioned, and infer_from_unknown_code does the rest. */
static void depend_on_variables(const struct reading *reading, struct constraints *constraints) {
    struct observations *observations = &reading->run->report->observations;
    struct mentions mentions = mentions_decode(reading->step->arena, observations->mentions);
    for (size_t i = 0; i < reading->files.variables.count; i++)
        mention_name(&mentions, bytes_of(reading->files.variables.items[i]), NAME_WHOLE);
    observations->mentions = mentions_encode(&mentions);
    constraints_add(constraints, reading->step, CONTEXT_VARIABLES);
    blame(reading, constraints, TIED_TO_ENVIRONMENT);
}

const struct step *added_flags_apply(const struct step *step, const struct finished_run *run,
                                     struct strvec more, struct constraints *constraints) {
    struct arena *arena = step->arena;
    struct reading reading = {step, run, .files = {arena, read_as_opened, &reading, .words = {0}}};
    const struct flag_files *files = &reading.files;
    if (run_used(run, PROGRAM_READS_SPECS))
        read_specs(&reading);
    if (run_used(run, PROGRAM_READS_CONFIGURATION))
        read_configurations(&reading);
    strvec_extend(arena, &reading.files.words, more);
    if (!reading.count && !more.count && !files->is_unreadable && !files->variables.count)
        return step;
    restore_relative_names(&reading);

    struct command added = step_parse(step, files->words);
    struct step *seen = ARENA_NEW(arena, struct step, 1);
    *seen = *step;
    seen->as_typed = step;
    seen->command = joined(arena, added, step->command);
    run->report->observations.read_environment |= files->is_unreadable;
    if (files->is_unreadable || added.expansion.file_count ||
        (added.traits & (TRAIT_FLAG_FILE | TRAIT_SCRIPTED))) {
        seen->command.traits |= TRAIT_SCRIPTED;
        blame(&reading, constraints, TIED_TO_ENVIRONMENT);
    }
    if ((!step->opaque || run->report->observations.is_inferred) &&
        (files->is_unclear || upset_the_key(&added) || step_has(seen, TRAIT_SCRIPTED))) {
        seen->opaque = added.opaque ? added.opaque : "a specs file or a configuration file";
        blame(&reading, constraints, TIED_TO_FOLDER);
        blame(&reading, constraints, TIED_TO_SPELLING);
    }
    if (files->variables.count)
        depend_on_variables(&reading, constraints);
    if (added.traits & TRAIT_DECLARED)
        constraints_add(constraints, step, CONTEXT_HARMLESS);
    /* A forced header is read before the preprocessor can be told to watch for a macro. */
    if (!seen->opaque && ((added.traits & ~step->command.traits & (TRAIT_DEBUG | TRAIT_MACROS)) ||
                          command_find(&added, ROLE_HEADER, NULL)))
        constraints_add(constraints, step, CONTEXT_STRICT_KEY);
    return seen;
}
