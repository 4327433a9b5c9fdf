/* The types of settings' values, for settings.c. */
#ifndef CACHE_UTIL_SETTING_TYPES_H
#define CACHE_UTIL_SETTING_TYPES_H

#include "cache/util/settings.h"

/* Up to PROGRAM, an empty value stands for the default. WORDS are quoted as in a response file. */
enum type {
    TEXT,
    NAMES,
    WORDS,
    ADDRESS,
    HEADERS,
    PAIRS,
    PATH,
    PROGRAM,
    SIZE,
    BUDGET,
    TIME,
    NUMBER,
    CHOICE
};

/* Checks a value that is neither a path nor a choice, and sets its number. Returns NULL, or what
 * was expected instead. */
const char *setting_parse(struct arena *arena, enum type type, struct setting *setting);

/* Takes the quotes off a value from a file, if it has a pair around it all. Otherwise returns what
 * was expected if it plainly relies on syntax that these files lack: a path from `base` that starts
 * with a variable, or a comment where no such text could be meant. */
const char *setting_unquote(struct arena *arena, enum type type, struct setting *setting,
                            const char *base);

#endif
