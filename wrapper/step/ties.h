/* Ties say why a result has its constraints, so that `ccshim why` can give the real cause of a
 * miss.
 *
 * An example is "tied to its folder, by the unknown flag -ffoo". Ties are stored with the result,
 * but decide nothing. Where a constraint has no tie, the explanation says that the cause is not on
 * record. */
#pragma once

#include "wrapper/step/step.h"

struct constraints;
struct finished_run;

/* What the result is tied to. Stored: add only at the end. */
enum tie_target { TIED_TO_FOLDER, TIED_TO_ENVIRONMENT, TIED_TO_SPELLING, TIED_TO_TIMES };

/* Each comment names the subject. Stored: add only at the end. */
enum tie_cause {
    TIE_NONE,
    TIE_UNKNOWN_FLAG,    /* The flag. */
    TIE_FLAG_VARIABLE,   /* A variable that adds flags. */
    TIE_OWN_SYNTAX,      /* A compiler such as nvcc. */
    TIE_MANY_PATHS,      /* None. */
    TIE_UNKNOWN_PROGRAM, /* Its path. */
    TIE_SCRIPT,          /* Its path. */
    TIE_PLUGIN,          /* The flag that loads it. */
    TIE_PRELOAD,         /* The variable. */
    TIE_FLAG_FILE,       /* A specs file, or one of clang's configuration files. */
    TIE_PRECOMPILED,     /* The precompiled header or module. */
    TIE_LTO,             /* None. */
    TIE_OPENMP,          /* None. */
    TIE_HELD_IN_OUTPUT,  /* The output. */
    TIE_HELD_IN_MESSAGE, /* None. */
    TIE_ESCAPES,         /* None. */
    TIE_EXTRA_OUTPUT,    /* The output. */
    TIE_COMPRESSED,      /* The output. */
    TIE_DEBUG,           /* None. */
    TIE_HASH,            /* None. */
    TIE_PROGRAM_INSIDE,  /* The program. */
    TIE_RESOLVED,        /* None. */
    TIE_ABSOLUTE_INPUT,  /* The file. */
    TIE_NAMED_BY_WORD,   /* The flag or variable that leads into the folder. */
    TIE_NAMED_BY_FILE,   /* The file that does. */
    TIE_OLD_COMPILER,    /* None. */
    TIE_NO_CHECK,        /* None. */
    TIE_FAILURE,         /* None. */
    TIE_COMMAND_MESSAGE, /* None. */
    TIE_DATE_PRAGMA,     /* The file that has it. */
    TIE_SOURCE_DATE,     /* None. */
    TIE_RUN_TIME_PATH,   /* The flag that holds it. */
    TIE_REAL_NAME,       /* None. */
    TIE_OPAQUE_FLAG,     /* A known flag whose use of paths ccshim does not follow. */
    TIE_OPAQUE_INPUT,    /* An input that is no ordinary source. */
    TIE_PATH_AS_TYPED,   /* None. */
    TIE_RANDOM_ID,       /* None. */
    TIE_UNIT_ID,         /* None. */
    TIE_CAUSE_COUNT
};

struct tie {
    enum tie_target target;
    enum tie_cause cause;
    const char *folder;  /* With TIED_TO_FOLDER: the one that it is about, or "" for all. */
    const char *subject; /* May be "". */
};

struct ties {
    struct tie *items;
    size_t count;
};

/* Does nothing if an earlier tie explains the same thing. NULL stands for "". */
void ties_add(struct arena *arena, struct ties *ties, struct tie tie);
/* The tie that explains `target`. Its cause is TIE_NONE if there is none. */
struct tie ties_find(struct ties ties, enum tie_target target, const char *folder);

/* Gives this cause to each root that has ROOT_PINNED and no cause yet. Call it after each thing
 * that may pin one. */
void ties_blame_pins(const struct step *step, struct constraints *constraints, enum tie_cause cause,
                     const char *subject);

/* What infer.h has concluded about a run as a whole. */
struct verdict {
    bool predictable; /* Only known programs ran, and nothing gave them hidden flags. */
    bool stays;       /* It holds only in its own folder, and as it was typed. */
    bool precompiled;
    bool has_unit_id; /* See gpu.h. */
};

/* Adds the causes of that verdict, and of the constraints that the result has so far. */
void ties_blame_run(const struct step *step, const struct finished_run *run, struct verdict verdict,
                    struct constraints *constraints);

/* Why the step's words are compared as typed, or TIE_NONE. */
struct tie tie_of_opaque_step(const struct step *step);
/* The first script or unknown program that ran, or TIE_NONE. */
struct tie tie_of_unknown_program(const struct step *step, const struct recording *recording);

void put_ties(struct buffer *buffer, struct ties ties);
/* The ties point into what is read. */
struct ties get_ties(struct arena *arena, struct reader *reader);
