/* What settings_load.c needs of the table in settings.c. */
#pragma once

#include "cache/config/settings.h"

struct value_reader {
    struct arena *arena;
    const char *home; /* May be NULL. */
};

/* Fills in `setting` from its text, whose relative paths are from `base`. Returns NULL, or the
 * problem, which shows no text that may be a secret. */
const char *setting_read(const struct value_reader *reader, enum setting_id id,
                         struct setting *setting, const char *base);
struct setting setting_default(const struct value_reader *reader, enum setting_id id,
                               const char *base);
/* Expands "~", and makes a relative path absolute. */
const char *setting_resolve(const struct value_reader *reader, const char *path, const char *base);

/* Each of its lines adds to the earlier ones of that file. */
bool setting_is_repeatable(enum setting_id id);
/* It would let whoever wrote the project's file use the user's identity. */
bool setting_is_for_user_alone(enum setting_id id);
