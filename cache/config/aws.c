#include "cache/config/aws.h"

#include "cache/config/address.h"
#include "cache/config/ini_file.h"
#include "cache/util/files.h"
#include "cache/util/paths.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

enum { FILE_LIMIT = 4 << 20, LONGEST_REGION = 63 };

/* The entries of one section. */
struct section {
    bool exists;
    struct ini_entry *entries;
    size_t count;
};

/* A file of variables that was saved with CRLF leaves a CR in each. */
static const char *variable(struct arena *arena, const char *name) {
    const char *raw = getenv(name), *value = ini_trim(arena, raw ? raw : "");
    return *value ? value : NULL;
}

static const char *either(const char *first, const char *second) {
    return first ? first : second;
}

static const char *with_home(struct arena *arena, const char *path) {
    const char *rest = path ? path_below(path, "~") : NULL, *home = getenv("HOME");
    return !rest ? path : home ? arena_concat(arena, home, rest) : "";
}

const char *aws_file_path(struct arena *arena, enum aws_file file) {
    return with_home(
        arena, file == AWS_CONFIG_FILE
                   ? either(variable(arena, "AWS_CONFIG_FILE"), "~/.aws/config")
                   : either(variable(arena, "AWS_SHARED_CREDENTIALS_FILE"), "~/.aws/credentials"));
}

/* Whether the line is [KIND NAME]. `kind` may be "". */
static bool is_header_of(struct arena *arena, const char *line, const char *kind,
                         const char *name) {
    const char *title = ini_trim(arena, arena_copy(arena, line + 1, strcspn(line + 1, "]")));
    const char *rest = after_prefix(title, kind);
    if (!rest || (*kind && !isspace((unsigned char)*rest)))
        return false;
    rest = ini_trim(arena, rest);
    return !strcmp(rest, name) || !strcmp(rest, arena_format(arena, "\"%s\"", name));
}

/* Adds to `section`. Only its own lines are parsed, since other tools keep all sorts in these
 * files, and since inih cuts the long names of profiles short. An entry that is indented below
 * "SERVICE =" is for that service alone, and gets the name "SERVICE.NAME". */
static void read_section(struct arena *arena, const char *text, const char *kind, const char *name,
                         struct section *section) {
    struct strvec lines = ini_lines(arena, text);
    struct buffer own = {.arena = arena};
    bool is_inside = false;
    const char *service = NULL;
    size_t service_depth = 0;
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = ini_trim(arena, lines.items[i]);
        size_t depth = strspn(lines.items[i], " \t"), length = strcspn(line, "=: \t");
        const char *value = line + length + strspn(line + length, "=: \t");
        if (*line == '[') {
            section->exists |= is_inside = is_header_of(arena, line, kind, name);
            service = NULL;
        } else if (!is_inside || strchr("#;", *line)) {
            continue;
        } else if (service && depth > service_depth) {
            buffer_format(&own, "%s.%s\n", service, line);
        } else {
            service = strchr("#;", *value) ? arena_copy(arena, line, length) : NULL;
            service_depth = depth;
            buffer_format(&own, "%s\n", line);
        }
    }
    struct ini_file file = ini_read(arena, "", bytes_of(buffer_text(&own)), &(struct strvec){0});
    for (size_t i = 0; i < file.count; i++)
        *ARENA_PUSH(arena, section->entries, section->count) = file.entries[i];
}

/* The last one counts. NULL if there is none, or it is empty. */
static const char *line_of(const struct section *section, const char *name) {
    for (size_t i = section->count; i--;)
        if (!strcasecmp(section->entries[i].name, name))
            return *section->entries[i].value ? section->entries[i].value : NULL;
    return NULL;
}

/* The same for a single value, which may be in quotes. Otherwise it stops at any of `ends`. */
static const char *value_of(struct arena *arena, const struct section *section, const char *name,
                            const char *ends) {
    const char *line = line_of(section, name);
    const char *close = line && strchr("\"'", *line) ? strchr(line + 1, *line) : NULL;
    if (close)
        return close > line + 1 ? arena_copy(arena, line + 1, (size_t)(close - line - 1)) : NULL;
    return line ? arena_copy(arena, line, strcspn(line, ends)) : NULL;
}

/* One with no space in it, which a comment may follow. */
static const char *word_of(struct arena *arena, const struct section *section, const char *name) {
    return value_of(arena, section, name, " \t");
}

/* Returns NULL, or the problem. Requests must not go to AWS if another server was meant. */
static const char *choose_endpoint(struct arena *arena, const char *text,
                                   const struct section *profile, struct aws_config *config) {
    const char *name = word_of(arena, profile, "services");
    const char *endpoint =
        either(variable(arena, "AWS_ENDPOINT_URL_S3"), variable(arena, "AWS_ENDPOINT_URL"));
    if (!endpoint && name) {
        struct section services = {0};
        read_section(arena, text, "services", name, &services);
        if (!services.exists)
            return arena_format(arena, "AWS's config file has no section [services %s]", name);
        endpoint = word_of(arena, &services, "s3.endpoint_url");
    }
    endpoint = either(endpoint, either(word_of(arena, profile, "s3.endpoint_url"),
                                       word_of(arena, profile, "endpoint_url")));
    if (!endpoint)
        return NULL;
    config->endpoint = endpoint = address_with_plain_scheme(arena, endpoint);
    return address_kind(endpoint) == STORE_HTTP && address_is_valid(endpoint) &&
                   !strchr(endpoint, '@')
               ? NULL
               : "AWS_ENDPOINT_URL, or the profile's endpoint_url, is not of the form "
                 "https://HOST:PORT or http://HOST:PORT";
}

/* Splits at spaces outside quotes. Nothing is expanded. */
static struct strvec split_command(struct arena *arena, const char *text) {
    struct strvec words = {0};
    while (*(text += strspn(text, " \t"))) {
        struct buffer word = {.arena = arena};
        for (char quote = 0; *text && (quote || !strchr(" \t", *text)); text++) {
            if (*text == '\\' && text[1] && (!quote || (quote == '"' && strchr("\"\\", text[1]))))
                buffer_add_char(&word, *++text);
            else if (quote ? *text == quote : *text == '"' || *text == '\'')
                quote = (char)(quote ? 0 : *text);
            else
                buffer_add_char(&word, *text);
        }
        strvec_push(arena, &words, buffer_text(&word));
    }
    return words;
}

/* Returns NULL, or the problem. */
static const char *choose_keys(struct arena *arena, const char *name, const struct section *profile,
                               struct aws_config *config) {
    static const char way_out[] =
        "which ccshim cannot do; give it the keys that `aws configure export-credentials` prints, "
        "through the AWS_ variables or a credential_process";
    struct aws_keys *keys = &config->keys;
    *keys = (struct aws_keys){variable(arena, "AWS_ACCESS_KEY_ID"),
                              variable(arena, "AWS_SECRET_ACCESS_KEY"),
                              variable(arena, "AWS_SESSION_TOKEN")};
    if (keys->id || keys->secret)
        return keys->id && keys->secret
                   ? NULL
                   : "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must be set together";
    if (!profile->exists && strcmp(name, "default") != 0)
        return arena_format(arena, "AWS_PROFILE is \"%s\", but no AWS file has that profile", name);
    /* Any keys beside a role are those of another identity. */
    if (line_of(profile, "role_arn"))
        return arena_format(arena, "the AWS profile \"%s\" assumes a role, %s", name, way_out);
    *keys = (struct aws_keys){word_of(arena, profile, "aws_access_key_id"),
                              word_of(arena, profile, "aws_secret_access_key"),
                              word_of(arena, profile, "aws_session_token")};
    if (keys->id || keys->secret)
        return keys->id && keys->secret
                   ? NULL
                   : arena_format(arena,
                                  "the AWS profile \"%s\" needs both aws_access_key_id and "
                                  "aws_secret_access_key",
                                  name);
    config->process = split_command(arena, either(line_of(profile, "credential_process"), ""));
    if (config->process.count)
        return NULL;
    if (line_of(profile, "sso_session") || line_of(profile, "sso_start_url"))
        return arena_format(arena, "the AWS profile \"%s\" uses single sign-on, %s", name, way_out);
    return variable(arena, "AWS_WEB_IDENTITY_TOKEN_FILE")
               ? arena_concat(arena, "AWS_WEB_IDENTITY_TOKEN_FILE is for assuming a role, ",
                              way_out)
               : NULL;
}

bool aws_is_region(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '-' || text[length] == '_')
        length++;
    return length && length <= LONGEST_REGION && !text[length];
}

struct aws_config aws_config_read(struct arena *arena, bool wants_keys) {
    const char *name = either(variable(arena, "AWS_PROFILE"),
                              either(variable(arena, "AWS_DEFAULT_PROFILE"), "default"));
    const char *texts[AWS_FILE_COUNT];
    struct aws_config config = {0};
    for (int file = 0; file < AWS_FILE_COUNT; file++) {
        const char *path = aws_file_path(arena, file);
        struct bytes text;
        struct stat status;
        bool is_read = read_file(arena, path, FILE_LIMIT, &text);
        const char *cause = strerror(errno);
        texts[file] = is_read ? text.data : "";
        if (is_read && strlen(text.data) < text.size)
            return (struct aws_config){.problem = arena_concat(arena, path, ": not UTF-8 text")};
        if (!is_read && stat(path, &status) == 0 && !is_null_device(&status))
            return (struct aws_config){.problem = arena_format(arena, "%s: %s", path, cause)};
    }
    struct section profile = {0};
    if (!strcmp(name, "default"))
        read_section(arena, texts[AWS_CONFIG_FILE], "", name, &profile);
    read_section(arena, texts[AWS_CONFIG_FILE], "profile", name, &profile);
    read_section(arena, texts[AWS_CREDENTIALS_FILE], "", name, &profile);

    config.region =
        either(either(variable(arena, "AWS_REGION"), variable(arena, "AWS_DEFAULT_REGION")),
               either(word_of(arena, &profile, "region"), "us-east-1"));
    config.ca_bundle = with_home(arena, either(variable(arena, "AWS_CA_BUNDLE"),
                                               value_of(arena, &profile, "ca_bundle", "")));
    config.problem = aws_is_region(config.region)
                         ? choose_endpoint(arena, texts[AWS_CONFIG_FILE], &profile, &config)
                         : "AWS_REGION, or the profile's region, is not a name such as us-east-1";
    if (!config.problem && wants_keys)
        config.problem = choose_keys(arena, name, &profile, &config);
    return config;
}

const char *aws_bucket_url(struct arena *arena, const char *address, const char *endpoint,
                           const char *region) {
    const char *name = address + strlen("s3://"), *rest = name + strcspn(name, "/");
    const char *bucket = arena_copy(arena, name, (size_t)(rest - name));
    /* S3 signs these two as escapes. */
    struct buffer path = {.arena = arena};
    for (; *rest && strcmp(rest, "/") != 0; rest++)
        buffer_format(&path, strchr("+=", *rest) ? "%%%02X" : "%c", *rest);
    const char *prefix = buffer_text(&path);
    if (endpoint)
        return arena_format(arena, "%s/%s%s", address_canonical(arena, endpoint), bucket, prefix);
    const char *host = arena_format(arena, "s3.%s.amazonaws.com%s", region,
                                    after_prefix(region, "cn-") ? ".cn" : "");
    /* AWS's certificate covers only one more name before its own. */
    return bucket[strspn(bucket, "abcdefghijklmnopqrstuvwxyz0123456789-")]
               ? arena_format(arena, "https://%s/%s%s", host, bucket, prefix)
               : arena_format(arena, "https://%s.%s%s", bucket, host, prefix);
}
