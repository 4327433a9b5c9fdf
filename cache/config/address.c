#include "cache/config/address.h"

#include "cache/util/paths.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

enum store_kind address_kind(const char *address) {
    return matches_any(address, "http://* https://*") ? STORE_HTTP
           : after_prefix(address, "s3://")           ? STORE_S3
           : after_prefix(address, "file:")           ? STORE_FOLDER
                                                      : STORE_GRPC;
}

static const char *after_scheme(const char *address) {
    const char *mark = strstr(address, "://");
    return mark ? mark + strlen("://") : address;
}

static const char *after_login(const char *authority) {
    const char *host = authority;
    for (const char *c = authority; *c && *c != '/'; c++)
        host = *c == '@' ? c + 1 : host;
    return host;
}

/* Passes over letters, digits and `punctuation`. */
static const char *skip(const char *text, const char *punctuation) {
    while (*text && (isalnum((unsigned char)*text) || strchr(punctuation, *text)))
        text++;
    return text;
}

/* It needs no decoding, and cannot climb out of a prefix that the user trusts. */
static bool is_plain_path(const char *path) {
    return !*path || (*path == '/' && !*skip(path, "/-._~+=") && !strstr(path, "//") &&
                      !matches_any(path, "*/. */.. */./* */../*"));
}

static bool is_host_and_path(const char *host) {
    const char *rest = skip(host + (*host == '['), *host == '[' ? ":." : ".-_");
    if (rest == host || (*host == '[' && *rest++ != ']'))
        return false;
    if (*rest == ':' && isdigit((unsigned char)rest[1]))
        rest += 1 + strspn(rest + 1, "0123456789");
    return is_plain_path(rest);
}

/* Where the path of a STORE_FOLDER starts. */
static const char *folder_path(const char *address) {
    return address + strlen(after_prefix(address, "file://localhost/") ? "file://localhost"
                            : after_prefix(address, "file://")         ? "file://"
                                                                       : "file:");
}

const char *address_with_plain_scheme(struct arena *arena, const char *text) {
    char *address = arena_string(arena, text);
    const char *end = skip(address, "");
    bool has_scheme = after_prefix(end, ":/");
    for (char *c = address; has_scheme && c < end; c++)
        *c = (char)tolower((unsigned char)*c);
    return address;
}

bool address_is_valid(const char *address) {
    const char *host = after_scheme(address), *end;
    switch (address_kind(address)) {
    case STORE_HTTP:
        return !strpbrk(address, " \t\r\n") && is_host_and_path(after_login(host));
    case STORE_S3:
        return isalnum((unsigned char)*host) && is_plain_path(skip(host, ".-_"));
    case STORE_FOLDER:
        end = folder_path(address);
        return *end == '/' && end[strspn(end, "/")] && !strpbrk(end, "|\n") &&
               !strstr(end, "%00") && strlen(end) < PATH_MAX;
    default:
        if (after_prefix(address, "unix:"))
            return after_prefix(address, "unix:/");
        end = skip(host, ".-_:[]");
        return (host == address || matches_any(address, "grpc://* grpcs://*")) && end > host &&
               (!*end || !strcmp(end, "/"));
    }
}

static struct buffer percent_decoded(struct arena *arena, const char *text, const char *end) {
    struct buffer plain = {.arena = arena};
    for (; text < end; text++) {
        bool is_escape =
            *text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
        buffer_add_char(&plain,
                        is_escape ? (char)strtol((char[]){text[1], text[2], 0}, NULL, 16) : *text);
        text += is_escape ? 2 : 0;
    }
    return plain;
}

const char *address_folder(struct arena *arena, const char *address) {
    struct buffer plain = percent_decoded(arena, folder_path(address), address + strlen(address));
    char *path = arena_string(arena, buffer_text(&plain));
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    return path;
}

static const char *base64(struct arena *arena, struct bytes plain) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    struct buffer text = {.arena = arena};
    for (size_t at = 0; at < plain.size; at += 3) {
        unsigned group = 0;
        for (size_t i = at; i < at + 3; i++)
            group = group << 8 | (i < plain.size ? (unsigned char)plain.data[i] : 0);
        for (size_t i = 0; i < 4; i++)
            buffer_add_char(&text, at + i <= plain.size ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
    return buffer_text(&text);
}

const char *address_take_login(struct arena *arena, const char *address, const char **header) {
    const char *login = after_scheme(address), *host = after_login(login);
    *header = NULL;
    if (host == login || address_kind(address) != STORE_HTTP)
        return address;
    struct buffer plain = percent_decoded(arena, login, host - 1);
    if (!plain.size || !memchr(plain.data, ':', plain.size))
        buffer_add_char(&plain, ':');
    *header = arena_concat(arena, "authorization=Basic ", base64(arena, buffer_bytes(&plain)));
    return arena_format(arena, "%.*s%s", (int)(login - address), address, host);
}

const char *address_canonical(struct arena *arena, const char *address) {
    if (!*address || after_prefix(address, "unix:") || address_kind(address) == STORE_FOLDER)
        return address;
    const char *host = after_scheme(address), *path = host + strcspn(host, "/");
    char *origin = arena_format(arena, "%s%.*s", host == address ? "grpcs://" : "",
                                (int)(path - address), address);
    for (char *c = origin; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    const char *usual_port = after_prefix(origin, "http://") ? ":80" : ":443";
    if (has_suffix(origin, usual_port))
        origin[strlen(origin) - strlen(usual_port)] = '\0';
    return arena_format(arena, "%s%.*s", origin, (int)strlen(path) - has_suffix(path, "/"), path);
}
