/* Named lists of flags that some compilers reject, and that a program can do without: they choose
 * warnings, tune the code, shape debug information, or name another processor's instructions. A
 * flag that changes the language, the ABI or the checks in the code is in none of them. */
#pragma once

#include <stdbool.h>

struct flag_list;

/* The names of all, with a space between them. */
extern const char flag_list_names[];

/* NULL if there is none. */
const struct flag_list *flag_list_named(const char *name);
/* `flag` is spelled as by option_spell. */
bool flag_list_has(const struct flag_list *list, const char *flag);
/* Whether it turns on, or makes fatal, a warning that no gcc has. gcc accepts any -Wno-NAME. */
bool is_warning_of_clang(const char *flag);
