/* Keeps credentials from going to a server that they were not meant for.
 *
 * Settings come from several places, so one place may hold a token while another names the server:
 * a cloned project's file could otherwise send the user's token to a server of its choice. Such
 * credentials are dropped, unless the server is in trusted_remotes. */
#pragma once

#include "cache/config/settings.h"

/* The environment, or one file. */
struct settings_place {
    struct setting of[SETTING_COUNT]; /* The text is NULL where it sets nothing. */
    bool is_projects;
    bool has_bad_remote; /* It names a server in a line that was refused. */
};

/* Gives `settings`, which has each value of the highest place, the highest credentials that were
 * meant for its server instead. `places` are highest first. A password in an address moves to
 * remote_header, and aws_credentials goes off for a bucket that only a project names. */
void credentials_choose(struct arena *arena, struct settings *settings,
                        struct settings_place *places, size_t count);
