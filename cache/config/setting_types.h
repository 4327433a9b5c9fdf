/* Checks and normalizes the text of one setting according to its type, such as a size or a list of
 * programs. Only settings.c uses this. A function that rejects a value returns a description of
 * what was expected, for the error message. */
#pragma once

#include "cache/config/settings.h"

/* Up to PROGRAM, an empty value means the default. PROGRAMS and FOLDERS are quoted as in a
 * response file. */
enum type {
    TEXT,
    NAMES,
    VARIABLES,
    FLAGS,
    ADDRESSES,
    PROGRAMS,
    FOLDERS,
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

/* The same for PROGRAMS, whose relative paths are from `base`. `home` may be NULL.
 * `expected` is returned for an item that cannot be a program. */
const char *setting_parse_programs(struct arena *arena, struct setting *setting, const char *base,
                                   const char *home, const char *expected);

/* The same for FOLDERS, each of which is made absolute and tidy. */
const char *setting_parse_folders(struct arena *arena, struct setting *setting, const char *base,
                                  const char *home);

/* Takes the quotes off a value, if it has a pair around it all, and makes its dashes plain. Returns
 * what was expected if it plainly relies on syntax that settings lack, such as a path from `base`
 * that starts with a variable, or a comment where no such text could be meant. */
const char *setting_tidy(struct arena *arena, enum type type, struct setting *setting,
                         const char *base);

/* Whether it is a word such as "on" or "no". */
bool setting_is_switch(const char *text);
