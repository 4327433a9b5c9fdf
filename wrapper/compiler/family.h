/* Compiler families: what differs between gcc, clang, nvcc and the rest, as data and hooks.
 *
 * To add a compiler, define one `struct compiler_family` in a file of its own, and add its row to
 * FAMILIES in family.c. A field may be left out unless its comment says otherwise. Other code asks
 * these fields, or the traits of a program (program.h), what a compiler does.
 *
 * A family is recognized in three ways, which cost more and more: by the name that the compiler is
 * called by (family_called), by the content of a program (program_traits), and by what the compiler
 * prints for --version (identity_of). */
#pragma once

#include "cache/store/store.h"
#include "wrapper/args/command.h"
#include "wrapper/compiler/compiler.h"
#include "wrapper/compiler/program.h"

/* For a row whose marks are proof enough. Such rows are tried after all others. */
#define ANY_NAME "*"

struct known_program {
    const char *names; /* Patterns for the real file's name, less any version at its end. */
    /* Strings that the real program contains, a line each. A name alone proves nothing. Nor does
     * the name of a variable, which a wrapper may well have: a driver needs a message of its own
     * too. */
    const char *marks;
    unsigned traits; /* 1U << enum program_trait. */
};

struct compiler_family {
    const char *name; /* As users see it. */

    /* Recognized by content: its driver and helper programs, up to a row of zeros. */
    const struct known_program *programs;
    const char *const *crash_messages;
    /* The start of the names of temporary files that it creates without O_EXCL. */
    const char *scratch_prefix;

    /* Recognized by --version. */
    const char *const *banners;
    unsigned char number;   /* Remembered in the memo, for a family with banners: never reuse. */
    const char *rule_names; /* The values of a rule's `compiler` key that mean it. */
    bool takes_target;      /* --target makes it build for another machine. */
    /* The GPU architectures that it supports, such as "compute_75". */
    struct strvec (*list_gpus)(struct store *store, const struct compiler *compiler);

    /* Recognized by name. All the fields from here on apply to a compiler that is called so. */
    const char *commands;   /* Patterns. */
    struct dialect dialect; /* The options and source extensions that it adds to gcc's. */
    const char *extension;  /* Of a source to test it with, if it is not for C or C++. */
    /* The variables that only it reads, as starts of NAME=value; and exceptions to those. */
    const char *const *variables, *const *ignored_variables;
    const char *const *flag_variables; /* The names of those that hold more flags. */
    /* Patterns for outputs whose names come from the source's text, whatever -o says. */
    const char *side_outputs;
    /* For the dialect's sources, which the C preprocessor cannot check: whether this text could
     * make a result depend on an absolute path that neither it nor any output shows. Without the
     * hook, and before that major version, no result is shared between absolute paths. */
    bool (*may_hide_path)(const char *text);
    unsigned shows_paths_since;

    /* For a front end that adds flags and starts clang through a shell: see step/hipcc.h. */
    bool starts_clang;
    const char *const *choosing_variables; /* The names of those that choose what it starts. */
    const char *litter_prefix; /* Of the names of temporary files that it may leave behind. */

    /* For a compiler whose options are not gcc's. Its commands are keyed as typed, it gets no
     * response file, and it is not asked for its target. It needs the next three hooks. */
    bool has_own_syntax;
    /* The words, with the content of each file of options in place of its name. */
    struct strvec (*expand)(struct arena *arena, struct strvec words);
    bool (*makes_object)(const struct command *command);
    bool (*stops_before_link)(const char *word); /* As -c does. */

    /* For a compiler that builds device code itself, and runs another for the host's code. */
    struct strvec (*with_host)(struct arena *arena, struct strvec words, const char *host);
    const char *const *host_rejections; /* What it prints if it cannot use that other compiler. */

    bool has_stages; /* That can be steps of their own: see nvcc_stages.h. */

    /* The values of a rule's `translate` key that the hook carries out, for any compiler. It
     * returns the new words, and sets `*warning` if the user should hear of the change. */
    const char *translations;
    struct strvec (*translate)(struct store *store, const struct compiler *compiler,
                               const char *what, struct strvec words, const char **warning);
    const char *dry_run_flag; /* Makes it check its options and do nothing. */
};

/* Every driver of GCC has these, whatever its language. A string that is only ever copied, such as
 * COLLECT_GCC_OPTIONS, will not do: in Debian's optimized builds it is split among instructions. */
#define MARKS_OF_GCC_DRIVER                                                                        \
    "%:compare-debug-dump-opt\nReading specs from %s\nspec file has no spec for linking"

/* Ends with NULL. */
extern const struct compiler_family *const families[];

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name to declare. */
#define FOR_FAMILIES(item)                                                                         \
    for (const struct compiler_family *const *item##_row = families, *item; (item = *item##_row);  \
         item##_row++)
/* `list` is from STRINGS, or NULL. */
#define FOR_STRINGS(item, list)                                                                    \
    for (const char *const *item##_row = (list), *item; item##_row && (item = *item##_row);        \
         item##_row++)

/* NOLINTEND(bugprone-macro-parentheses) */

/* By a compiler's name or path. If no family claims it, one whose fields are all empty. */
const struct compiler_family *family_called(const char *compiler);
/* The one whose `translations` has `what`, or NULL. */
const struct compiler_family *family_translating(const char *what);
/* Whether a file's name starts with any family's `scratch_prefix`. */
bool family_owns_scratch(const char *name);
