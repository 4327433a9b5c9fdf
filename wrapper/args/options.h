/* The table of compiler flags that ccshim knows: how each is spelled, and what it does.
 *
 * To add a flag, add a row to table.c, or to a family's dialect if only that compiler has it. A row
 * lets more commands share a result, so a wrong role can give a wrong hit. A command with a flag
 * that has no row is still cached, but it hits only when it is typed in the same way in the same
 * directory. */
#pragma once

#include "cache/util/arena.h"

#include <stdbool.h>
#include <stddef.h>

enum form {
    FORM_FLAG,     /* -c */
    FORM_TOGGLE,   /* -fcommon or -fno-common, either with an optional =value */
    FORM_JOINED,   /* -O2 */
    FORM_SEPARATE, /* -Xlinker foo */
    FORM_EITHER,   /* -Ifoo or -I foo */
    FORM_LONG,     /* --sysroot=foo or --sysroot foo */
};

enum role {
    ROLE_OPAQUE, /* Only its form is known, if that. */
    ROLE_PLAIN,  /* Does the same in any directory and for any output name, and writes no file. */
    ROLE_INPUT,
    ROLE_LANGUAGE, /* -x */
    ROLE_MODE,     /* -c, -S, -E */
    ROLE_OUTPUT,
    ROLE_DEFINE,    /* -D, -U */
    ROLE_DIRECTORY, /* To search for headers. */
    ROLE_HEADER,    /* -include */
    ROLE_PREFIX_MAP,
    ROLE_DEPENDENCIES,      /* -MD */
    ROLE_DEPENDENCY_FILE,   /* -MF */
    ROLE_DEPENDENCY_TARGET, /* -MT */
    ROLE_SEED,              /* -frandom-seed= */
};

enum trait {
    TRAIT_RECORDED = 1 << 0, /* gcc lists it, in order, in debug information. */
    TRAIT_ADDITIVE = 1 << 1, /* Commutes with additive neighbours in its group. */
    TRAIT_DEBUG = 1 << 2,    /* Turns debug information on. */
    TRAIT_COMMENTS = 1 << 3, /* Makes comments matter. */
    TRAIT_MACROS = 1 << 4,   /* Makes unused macros, and their order, matter. */
    TRAIT_SCRIPTED = 1 << 5, /* Makes the compiler as unpredictable as a script. */
    TRAIT_MAPS_DEBUG = 1 << 6,
    TRAIT_MAPS_MACRO = 1 << 7,
    TRAIT_HIDES_CWD = 1 << 8, /* From debug information. */
    TRAIT_SYSTEM = 1 << 9,    /* Of a directory: gcc may respell the paths of its headers. */
    TRAIT_LIST = 1 << 10,     /* A comma in its value starts another option. */
    TRAIT_OPENMP = 1 << 11,
};

struct option {
    const char *name;
    enum form form;
    enum role role;
    unsigned traits;
    /* Order matters only among the options of one group. NULL: a group of its own. */
    const char *group;
};

/* What one compiler adds to gcc's command line. */
struct dialect {
    const struct option *options; /* In strcmp order. They take precedence over option_table. */
    size_t option_count;
    const char *extensions; /* Of sources in its own language, or NULL. */
};

/* Sorted by name. */
extern const struct option option_table[];
extern const size_t option_count;
/* For arguments that are not in the table. */
extern const struct option option_unknown, option_input;

/* The row with the longest name that fits `word`. `*value` is the rest of the word, or NULL if the
 * value is the next word. A toggle's value is the whole word. */
const struct option *option_find(const char *word, const char **value);
/* The same, among the options of a dialect alone. */
const struct option *option_find_in(const struct dialect *dialect, const char *word,
                                    const char **value);

/* One spelling for all of them: "-Ifoo", "-isystem foo", "--sysroot=foo". */
const char *option_spell(struct arena *arena, const struct option *option, const char *value);
