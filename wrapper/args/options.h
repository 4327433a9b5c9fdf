/* The table of compiler flags that ccshim knows: how each is spelled, and what it does.
 *
 * To add a flag of one word, add its name to a list in lists.c. Any other flag gets a row in
 * table.c, or in a family's dialect if only that compiler has it. A known flag lets more commands
 * share a result, so a wrong role can give a wrong hit. A command with an unknown flag is still
 * cached, but it hits only when it is typed in the same way in the same directory. */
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
    ROLE_OPAQUE, /* Unknown, or known to tie the result to its directory and spelling. */
    ROLE_PLAIN,  /* Does the same in any directory and for any output name, but for its traits. */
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
    TRAIT_UNKNOWN = 1 << 12,      /* ccshim knows nothing of it. */
    TRAIT_DECLARED = 1 << 13,     /* Opaque, but listed in the setting harmless_flags. */
    TRAIT_ORDERED = 1 << 14,      /* May override, or be overridden by, any plain option. */
    TRAIT_HASHES_PATHS = 1 << 15, /* The result may depend on a source's path, and not show it. */
    TRAIT_SIDE_OUTPUT = 1 << 16,  /* Writes another file, named after the output. */
    TRAIT_PRECOMPILED = 1 << 17,  /* Reads or writes a precompiled header or a module. */
    TRAIT_FORWARDS = 1 << 18,     /* Its value is an option of another program: see forwarded.h. */
    TRAIT_AWAITS_VALUE = 1 << 19, /* The next forwarded word is the value of this one. */
    TRAIT_FLAG_FILE = 1 << 20,    /* Names a specs file or a configuration file. */
    /* Of an opaque option that means different things to the two compilers. */
    TRAIT_PLAIN_IN_GCC = 1 << 21,
    TRAIT_PLAIN_IN_CLANG = 1 << 22,
    TRAITS_OF_ONE_COMPILER = TRAIT_PLAIN_IN_GCC | TRAIT_PLAIN_IN_CLANG,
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
    bool is_for_gpus;       /* That language is HIP or CUDA, which -x can also name. */
};

/* Sorted by name. */
extern const struct option option_table[];
extern const size_t option_count;
/* For arguments that are not in the table. */
extern const struct option option_unknown, option_input;

/* The row with the longest name that fits `word`. `*value` is the rest of the word, or NULL if the
 * value is the next word. A toggle's value is the whole word. */
const struct option *option_find(const char *word, const char **value);
/* What the lists of names say of a word that starts with a dash, or NULL. */
const struct option *option_find_listed(const char *word);
/* As option_find, among the options of a dialect alone. */
const struct option *option_find_in(const struct dialect *dialect, const char *word,
                                    const char **value);

/* One spelling for all of them: "-Ifoo", "-isystem foo", "--sysroot=foo". */
const char *option_spell(struct arena *arena, const struct option *option, const char *value);
