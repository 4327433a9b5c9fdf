/* The types of settings' values, for settings.c. */
#ifndef CACHE_UTIL_SETTING_TYPES_H
#define CACHE_UTIL_SETTING_TYPES_H

#include "cache/util/settings.h"

/* Up to PROGRAM, an empty value stands for the default. */
enum type { TEXT, ADDRESS, HEADERS, PAIRS, PATH, PROGRAM, SIZE, BUDGET, TIME, NUMBER, CHOICE };

/* Checks a value that is neither a path nor a choice, and sets its number. Returns NULL, or what
 * was expected instead. */
const char *setting_parse(struct arena *arena, enum type type, struct setting *setting);

#endif
