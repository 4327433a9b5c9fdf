/* Which of the credentials in the settings may go to the server that the settings name. */
#ifndef CACHE_CONFIG_CREDENTIALS_H
#define CACHE_CONFIG_CREDENTIALS_H

#include "cache/config/settings.h"

/* The environment, or one file. */
struct settings_place {
    struct setting of[SETTING_COUNT]; /* The text is NULL where it sets nothing. */
    bool is_projects;
    bool has_bad_remote; /* It names a server in a line that was refused. */
};

/* Gives `settings`, which has each value of the highest place, the highest credentials that were
 * meant for its server instead. `places` are highest first. */
void credentials_choose(struct arena *arena, struct settings *settings,
                        const struct settings_place *places, size_t count);

#endif
