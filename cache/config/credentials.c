#include "cache/config/credentials.h"

#include "cache/config/address.h"
#include "cache/util/paths.h"

/* Whether it is `server`, or a path below that. */
static bool is_within(struct arena *arena, const char *address, const char *server) {
    const char *rest =
        path_below(address_canonical(arena, address), address_canonical(arena, server));
    return *server && rest && (!*rest || address_kind(address) != STORE_GRPC);
}

static bool is_trusted(struct arena *arena, const struct settings *settings) {
    struct strvec all = strvec_split(arena, settings->of[SETTING_TRUSTED_REMOTES].text, ' ');
    for (size_t i = 0; i < all.count; i++)
        if (is_within(arena, settings->of[SETTING_REMOTE].text, all.items[i]))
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
    if (is_trusted(arena, settings))
        return NULL;
    if (place->has_bad_remote || (own && *own && !is_within(arena, remote->text, own)))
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
    bool user_names_it = (own && *own) || (users && is_within(arena, remote->text, users));
    return project_names_server && !user_names_it ? remote : NULL;
}

/* A password in an address becomes a header, so that it is kept as secret as any other. It is only
 * ever for that address, even where another is trusted. */
static void take_logins(struct arena *arena, struct settings *settings,
                        struct settings_place *places, size_t count) {
    struct setting *remote = &settings->of[SETTING_REMOTE];
    const char *header;
    remote->text = address_take_login(arena, remote->text, &header);
    for (struct settings_place *p = places + count; p-- > places;) {
        struct setting *own = &p->of[SETTING_REMOTE], *headers = &p->of[SETTING_REMOTE_HEADER];
        if (!own->text)
            continue;
        own->text = address_take_login(arena, own->text, &header);
        if (!header || !is_within(arena, remote->text, own->text))
            continue;
        if (headers->text && *headers->text)
            headers->text = arena_format(arena, "%s\n%s", headers->text, header);
        else
            *headers = (struct setting){header, .origin = own->origin, .line = own->line};
        if (!*settings->of[SETTING_REMOTE_HEADER].text)
            settings->of[SETTING_REMOTE_HEADER] = *headers;
    }
}

/* They are the user's, and say nothing of which bucket they are meant for. */
static void guard_aws_credentials(struct arena *arena, struct settings *settings,
                                  const struct settings_place *places, size_t count) {
    static const struct settings_place users;
    struct setting *uses_them = &settings->of[SETTING_AWS_CREDENTIALS];
    if (address_kind(settings->of[SETTING_REMOTE].text) != STORE_S3 || !uses_them->number)
        return;
    const struct setting *cause = redirection(arena, settings, &users, places, count);
    if (!cause)
        return;
    *uses_them = (struct setting){"off", .origin = cause->origin, .line = cause->line};
    settings->withheld = arena_format(
        arena, "your AWS credentials are not sent, since %s chose the server", cause->origin);
}

void credentials_choose(struct arena *arena, struct settings *settings,
                        struct settings_place *places, size_t count) {
    static const enum setting_id credentials[] = {
        SETTING_REMOTE_HEADER, SETTING_TLS_CLIENT_CERTIFICATE, SETTING_TLS_CLIENT_KEY,
        SETTING_CREDENTIAL_HELPER};
    static const struct setting none = {.text = ""};
    struct setting *of = settings->of;
    bool lacks_identity = false;
    take_logins(arena, settings, places, count);
    guard_aws_credentials(arena, settings, places, count);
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
        if (cause && *of[SETTING_REMOTE].text &&
            address_kind(of[SETTING_REMOTE].text) != STORE_FOLDER && !settings->withheld)
            settings->withheld =
                arena_format(arena, "the credentials in %s are not sent, since %s chose the server",
                             origin, cause->origin);
    }
    if (lacks_identity)
        of[SETTING_TLS_CLIENT_CERTIFICATE] = of[SETTING_TLS_CLIENT_KEY] = none;
}
