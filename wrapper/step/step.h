/* A step is one run of a compiler. This file builds the key that its results are stored under.
 *
 * The key leaves out what usually makes no difference: output names, the folders that the project
 * lies in, and comments. So many commands share a key. After a run, infer.h works out which of
 * those things did matter, and stores them with the result as constraints (constraints.h). */
#pragma once

#include "cache/store/store.h"
#include "cache/util/bazel_action.h"
#include "cache/util/paths.h"
#include "wrapper/args/command.h"
#include "wrapper/compiler/compiler.h"
#include "wrapper/compiler/environment.h"
#include "wrapper/compiler/identity.h"
#include "wrapper/process/run.h"
#include "wrapper/step/harmless.h"

/* For struct effect. Stored: never renumber. */
enum output_role { OUTPUT_LITERAL, OUTPUT_MAIN, OUTPUT_DEPENDENCIES };

/* Outputs whose names are not in the key. Otherwise all of this is zero. */
struct names {
    const char *main, *dependencies;
    struct strvec targets; /* Of the dependency file, escaped. */
};

/* Whose code a step compiles. */
enum side { SIDE_HOST, SIDE_DEVICE, SIDE_BOTH, SIDE_NEITHER };

/* What only a stage of another step's compiler has: see wrapper/process/handover.h. */
struct step_stage {
    const char *folder;       /* Holds its temporary inputs and outputs. */
    const char *real_folder;  /* Where that leads, which differs each time. */
    struct strvec inputs;     /* The files that it is known to read. */
    const char *subject;      /* Names it for the governor: the call's source, and the target. */
    struct strvec key_fields; /* Besides the usual ones. */
    bool ignores_cwd;         /* It is known never to ask for the working directory. */
    bool is_governed;
    int core_lock; /* Locked by the stage that has the call's own core; -1 if none need wait. */
};

struct step {
    struct arena *arena;
    const struct settings *settings;
    struct store *store;
    const char *cwd;
    struct compiler compiler;
    enum side side;
    struct command command;
    const struct step *as_typed; /* In a step with added flags (added_flags.h); otherwise NULL. */
    bool needs_response_file; /* Its words came from one, and may be too many for a command line. */
    const char *response_file; /* The one that was made for them, while the step runs. */
    size_t map_count; /* So many of its first arguments are prefix maps that `relocate` added. */
    /* NULL unless it runs at fixed names. Its other fields have real paths even then. */
    const struct fixed_names *fixed;
    const struct step_stage *stage; /* NULL unless it is one. */

    /* The rest is set by step_plan. */
    struct environment environment;
    const char *opaque; /* The flag or variable that rules out any normalizing, or NULL. */
    struct names names;
    struct strvec roots;      /* See roots.h. */
    bool has_places;          /* The roots are those of places.h. */
    struct strvec defines;    /* The fields for -D and -U. They make `key.variant`. */
    struct strvec key_fields; /* All other fields. They make `key.family`. */
    struct store_key key;
    int stdin_fd; /* A copy of stdin, if that is a source; otherwise -1. */
};

/* Fails if the step can be seen to be uncacheable before it runs. */
bool step_plan(struct step *step, struct bypass *bypass);
/* Adds key fields, and so changes the key. */
void step_extend_key(struct step *step, struct strvec words);

/* What a step of this process has taken from stdin, which is gone from there; or -1. */
int step_copy_of_stdin(void);

/* The environment as the compiler gets it, each as NAME=value. The list must not be changed. Every
 * value in a key or a constraint comes from here. */
struct strvec step_variables(const struct step *step);
/* NULL if it is unset. */
const char *step_variable(const struct step *step, const char *name);

/* The directory that compilers record: $PWD if that is a name for the working directory. */
const char *step_logical_cwd(const struct step *step);
/* The working directory, as the next build of this step will have it: all of Bazel's sandboxes
 * count as one. */
static inline const char *step_place(const struct step *step) {
    return is_bazel_action() ? BAZEL_PWD : step->cwd;
}
/* The argument of -o, or the name that stands in for it; NULL if unknown. */
const char *step_output(const struct step *step);
/* argv for the compiler: `arguments` after its name. */
struct strvec step_argv(const struct step *step, struct strvec arguments);

struct launch step_launch(const struct step *step, struct strvec arguments);
/* The first word that names one of the caller's descriptors, or NULL. */
const char *step_uses_descriptors(const struct step *step);

/* A path, or a text with paths in it, as the compiler sees it. */
static inline const char *step_fixed(const struct step *step, const char *text) {
    return to_fixed(step->arena, step->fixed, text);
}

static inline bool step_has(const struct step *step, enum trait trait) {
    return step->command.traits & trait;
}

static inline const struct compiler_family *step_family(const struct step *step) {
    return family_called(step->compiler.path);
}

static inline bool step_compiler_has(const struct step *step, enum program_trait trait) {
    return program_has(program_traits(&step->store->memo, step->compiler.path), trait);
}

static inline struct identity step_identity(const struct step *step) {
    return identity_of(step->store, &step->compiler, &step->command);
}

/* hipcc may also start nvcc. */
static inline bool step_is_clang_behind_hipcc(const struct step *step) {
    const struct compiler_family *started =
        step_family(step)->starts_clang ? step_identity(step).family : NULL;
    return started && started->takes_target;
}

/* For a trait that every clang has. */
static inline bool step_clang_has(const struct step *step, enum program_trait trait) {
    return step_compiler_has(step, trait) || step_is_clang_behind_hipcc(step);
}

/* The command in clang's dialect for GPUs if that applies, or else as it is. It is in gpu.c. */
struct command step_parse_for_gpus(const struct step *step, struct command command);

static inline struct command step_parse(const struct step *step, struct strvec arguments) {
    struct command command = command_parse_as(step->arena, &step_family(step)->dialect, arguments);
    return harmless_allow_flags(step, step_parse_for_gpus(step, command));
}

/* Whether its source is in the family's own language, such as Fortran. */
static inline bool step_is_in_dialect(const struct step *step) {
    return step->command.source && step->command.source->language == LANGUAGE_DIALECT;
}

static inline bool step_is_side_output(const struct step *step, const char *path) {
    return step_family(step)->side_outputs && matches_any(path, step_family(step)->side_outputs);
}

static inline bool step_may_be_cxx(const struct step *step) {
    return !step->command.source || step->command.source->language != LANGUAGE_C ||
           strstr(step->compiler.name, "++");
}

static inline bool step_only_links(const struct step *step) {
    return step->command.mode == MODE_LINK && !command_compiles(&step->command);
}

/* Whether its one source is assembly that is not preprocessed. */
bool step_is_bare_assembly(const struct step *step);
/* Whether it turns one C or C++ file into an object or assembly, with known flags alone. */
bool step_is_plain_compile(const struct step *step);
