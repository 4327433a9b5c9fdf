#include "cache/config/credentials.h"

#include "cache/util/paths.h"

#include <ctype.h>

/* One spelling for each server. */
static const char *canonical(struct arena *arena, const char *address) {
    if (!*address || after_prefix(address, "unix:"))
        return address;
    char *text = arena_concat(arena, strstr(address, "://") ? "" : "grpcs://", address);
    for (char *c = text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    text[strlen(text) - has_suffix(text, "/")] = '\0';
    if (has_suffix(text, ":443"))
        text[strlen(text) - strlen(":443")] = '\0';
    return text;
}

static bool is_among(struct arena *arena, const char *address, const char *addresses) {
    struct strvec all = strvec_split(arena, addresses, ' ');
    for (size_t i = 0; i < all.count; i++)
        if (!strcmp(canonical(arena, all.items[i]), canonical(arena, address)))
            return true;
    return false;
}

/* The setting that would send this place's credentials where they were not meant to go, or NULL. */
static const struct setting *redirection(struct arena *arena, const struct settings *settings,
                                         const struct settings_place *place,
                                         const struct settings_place *places, size_t count) {
    const struct setting *remote = &settings->of[SETTING_REMOTE],
                         *authorities = &settings->of[SETTING_TLS_CERTIFICATE];
    const char *own = place->of[SETTING_REMOTE].text, *users = NULL;
    bool project_names_server = false, project_names_authorities = false;
    if (*remote->text && is_among(arena, remote->text, settings->of[SETTING_TRUSTED_REMOTES].text))
        return NULL;
    if (place->has_bad_remote || (own && *own && !is_among(arena, remote->text, own)))
        return remote;
    if (place->is_projects || !*remote->text)
        return NULL;
    for (const struct settings_place *p = places; p < places + count; p++) {
        if (p->is_projects) {
            project_names_server = p->of[SETTING_REMOTE].origin == remote->origin;
            project_names_authorities =
                authorities->origin && p->of[SETTING_TLS_CERTIFICATE].origin == authorities->origin;
        } else if (!users) {
            users = p->of[SETTING_REMOTE].text;
        }
    }
    if (project_names_authorities)
        return authorities;
    bool user_names_it = (own && *own) || (users && is_among(arena, remote->text, users));
    return project_names_server && !user_names_it ? remote : NULL;
}

void credentials_choose(struct arena *arena, struct settings *settings,
                        const struct settings_place *places, size_t count) {
    static const enum setting_id credentials[] = {
        SETTING_REMOTE_HEADER, SETTING_TLS_CLIENT_CERTIFICATE, SETTING_TLS_CLIENT_KEY,
        SETTING_CREDENTIAL_HELPER};
    static const struct setting none = {.text = ""};
    struct setting *of = settings->of;
    bool lacks_identity = false;
    for (size_t i = 0; i < COUNT(credentials); i++) {
        enum setting_id id = credentials[i];
        const struct setting *cause = NULL;
        const char *origin = of[id].origin;
        if (!*of[id].text)
            continue;
        of[id] = none;
        for (const struct settings_place *p = places; p < places + count && !of[id].origin; p++)
            if (p->of[id].text &&
                !(cause = *p->of[id].text ? redirection(arena, settings, p, places, count) : NULL))
                of[id] = p->of[id];
        lacks_identity |=
            cause && (id == SETTING_TLS_CLIENT_CERTIFICATE || id == SETTING_TLS_CLIENT_KEY);
        if (cause && *of[SETTING_REMOTE].text)
            settings->withheld =
                arena_format(arena, "the credentials in %s are not sent, since %s chose the server",
                             origin, cause->origin);
    }
    if (lacks_identity)
        of[SETTING_TLS_CLIENT_CERTIFICATE] = of[SETTING_TLS_CLIENT_KEY] = none;
}
