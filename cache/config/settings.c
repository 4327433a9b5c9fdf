/* The table of settings, and what follows from a row of it. settings_load.c finds their values. */
#include "cache/config/settings.h"

#include "cache/config/setting_types.h"
#include "cache/config/setting_values.h"
#include "cache/config/spelling.h"
#include "cache/util/paths.h"

#include <ctype.h>
#include <strings.h>
#include <unistd.h>

enum { LONGEST_SHOWN = 80 };

static const struct definition {
    const char *name, *fallback;
    enum type type;
    const char *choices[6];
} definitions[SETTING_COUNT] = {
    [SETTING_DIR] = {"dir", "", PATH, {0}},
    [SETTING_MAX_SIZE] = {"max_size", "10G", SIZE, {0}},
    [SETTING_CACHE] = {"cache", "on", CHOICE, {"off", "on", "read-only", "refresh", "verify"}},
    [SETTING_OBSERVER] = {"observer", "auto", CHOICE, {"auto", "seccomp", "compiler"}},
    [SETTING_RELOCATE] = {"relocate", "off", CHOICE, {"off", "on"}},
    [SETTING_RELOCATE_FOLDERS] = {"relocate_folders", "", FOLDERS, {0}},
    [SETTING_CC] = {"cc", "cc", PROGRAM, {0}},
    [SETTING_CXX] = {"cxx", "c++", PROGRAM, {0}},
    [SETTING_KEY_ENV] = {"key_env", "", VARIABLES, {0}},
    [SETTING_IGNORE_ENV] = {"ignore_env", "", VARIABLES, {0}},
    [SETTING_HARMLESS_FLAGS] = {"harmless_flags", "", FLAGS, {0}},
    [SETTING_HARMLESS_PROGRAMS] = {"harmless_programs", "", PROGRAMS, {0}},
    [SETTING_LOG] = {"log", "", PATH, {0}},
    [SETTING_NVCC] = {"nvcc", "nvcc", PROGRAM, {0}},
    [SETTING_COMPUTECPP] = {"computecpp", "", PROGRAM, {0}},
    [SETTING_MEND] = {"mend", "on", CHOICE, {"off", "on", "relaxed"}},
    [SETTING_DISABLE_RULES] = {"disable_rules", "", NAMES, {0}},
    [SETTING_FALLBACK] = {"fallback", "", PROGRAMS, {0}},
    [SETTING_MEMORY] = {"memory", "auto", BUDGET, {0}},
    [SETTING_TUNE] = {"tune", "on", CHOICE, {"off", "on"}},
    [SETTING_REMOTE_UPLOAD] = {"remote_upload", "on", CHOICE, {"off", "on"}},
    [SETTING_REMOTE_EXEC] = {"remote_exec", "off", CHOICE, {"off", "on", "race"}},
    [SETTING_TRUSTED_REMOTES] = {"trusted_remotes", "", ADDRESSES, {0}},
    [SETTING_REMOTE] = {"remote", "", ADDRESS, {0}},
    [SETTING_REMOTE_INSTANCE_NAME] = {"remote_instance_name", "", TEXT, {0}},
    [SETTING_REMOTE_HEADER] = {"remote_header", "", HEADERS, {0}},
    [SETTING_REMOTE_TIMEOUT] = {"remote_timeout", "2s", TIME, {0}},
    [SETTING_REMOTE_RETRIES] = {"remote_retries", "3", NUMBER, {0}},
    [SETTING_REMOTE_MAX_SIZE] = {"remote_max_size", "20G", SIZE, {0}},
    [SETTING_REMOTE_CACHE_COMPRESSION] = {"remote_cache_compression", "on", CHOICE, {"off", "on"}},
    [SETTING_REMOTE_DEFAULT_EXEC_PROPERTIES] = {"remote_default_exec_properties", "", PAIRS, {0}},
    [SETTING_REMOTE_QUEUE_TIMEOUT] = {"remote_queue_timeout", "2m", TIME, {0}},
    [SETTING_REMOTE_EXEC_TIMEOUT] = {"remote_exec_timeout", "20m", TIME, {0}},
    [SETTING_TLS_CERTIFICATE] = {"tls_certificate", "", PATH, {0}},
    [SETTING_TLS_CLIENT_CERTIFICATE] = {"tls_client_certificate", "", PATH, {0}},
    [SETTING_TLS_CLIENT_KEY] = {"tls_client_key", "", PATH, {0}},
    [SETTING_CREDENTIAL_HELPER] = {"credential_helper", "", PROGRAM, {0}},
    [SETTING_AWS_CREDENTIALS] = {"aws_credentials", "on", CHOICE, {"off", "on"}},
    [SETTING_AGENT_IDLE] = {"agent_idle", "10m", TIME, {0}},
};

static bool is_any_of(const char *text, const char *first, const char *second) {
    return !strcasecmp(text, first) || !strcasecmp(text, second);
}

/* An empty variable counts as unset, so the environment needs a word to cancel a file's value. */
static bool means_none(int id, const char *text) {
    if (*definitions[id].fallback || id == SETTING_DIR || id == SETTING_REMOTE_INSTANCE_NAME)
        return false;
    if (id == SETTING_FALLBACK)
        return !strcasecmp(text, "none");
    return is_any_of(text, "none", "off") || is_any_of(text, "no", "false");
}

const char *setting_for_file(struct arena *arena, enum setting_id id, const char *line) {
    enum type type = definitions[id].type;
    bool is_plain = !strpbrk(line, setting_is_repeatable(id) ? "#;$~\"', " : "#;$~\"'") &&
                    !strcmp(ini_trim(arena, line), line);
    const char *quote = !strchr(line, '"') ? "\"" : !strchr(line, '\'') ? "'" : NULL;
    return is_plain || !quote || type == PROGRAMS || type == FOLDERS
               ? line
               : arena_format(arena, "%s%s%s", quote, line, quote);
}

const char *setting_for_variable(struct arena *arena, enum setting_id id, const char *text) {
    return !*text && means_none(id, "none") ? "none" : setting_for_file(arena, id, text);
}

int setting_meant_by(const char *name) {
    /* As ccache and Bazel call them. */
    static const struct {
        const char *name;
        enum setting_id id;
    } others[] = {{"cache_dir", SETTING_DIR},         {"disable", SETTING_CACHE},
                  {"read_only", SETTING_CACHE},       {"recache", SETTING_CACHE},
                  {"log_file", SETTING_LOG},          {"remote_cache", SETTING_REMOTE},
                  {"remote_storage", SETTING_REMOTE}, {"remote_executor", SETTING_REMOTE}};
    for (int id = 0; id < SETTING_COUNT; id++)
        if (spelling_resembles(name, definitions[id].name))
            return id;
    for (size_t i = 0; i < COUNT(others); i++)
        if (spelling_resembles(name, others[i].name))
            return (int)others[i].id;
    return -1;
}

const char *setting_name(enum setting_id id) {
    return definitions[id].name;
}

const char *setting_variable(struct arena *arena, enum setting_id id) {
    char *name = arena_concat(arena, "CCSHIM_", setting_name(id));
    for (char *c = name; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    return name;
}

int setting_called(const char *name) {
    for (int id = 0; id < SETTING_COUNT; id++)
        if (!strcasecmp(name, definitions[id].name))
            return id;
    return -1;
}

bool setting_is_repeatable(enum setting_id id) {
    return definitions[id].type == HEADERS || definitions[id].type == PAIRS;
}

bool setting_is_for_user_alone(enum setting_id id) {
    return id == SETTING_TRUSTED_REMOTES || id == SETTING_TLS_CLIENT_CERTIFICATE ||
           id == SETTING_TLS_CLIENT_KEY || id == SETTING_CREDENTIAL_HELPER;
}

bool setting_is_secret(enum setting_id id) {
    return id == SETTING_REMOTE_HEADER;
}

const char *setting_resolve(const struct value_reader *reader, const char *path, const char *base) {
    const char *below_home = path_below(path, "~");
    if (below_home && reader->home)
        return arena_concat(reader->arena, reader->home, below_home);
    return *path && *path != '/' ? path_join(reader->arena, base, path) : path;
}

/* Fills in `setting` from its text. Returns NULL, or what was expected instead. */
static const char *convert(const struct value_reader *reader, const struct definition *definition,
                           struct setting *setting, const char *base) {
    enum type type = definition->type;
    if (type == PROGRAMS)
        return setting_parse_programs(reader->arena, setting, base, reader->home,
                                      definition == &definitions[SETTING_FALLBACK]
                                          ? "off, or compilers with no flags, separated by spaces"
                                          : "programs with no arguments, separated by spaces");
    if (type == FOLDERS)
        return setting_parse_folders(reader->arena, setting, base, reader->home);
    if (type == PATH || (type == PROGRAM && strchr(setting->text, '/') &&
                         (setting->line || *setting->text == '~' ||
                          definition == &definitions[SETTING_CREDENTIAL_HELPER])))
        setting->text = setting_resolve(reader, setting->text, base);
    if (type != CHOICE)
        return setting_parse(reader->arena, type, setting);
    for (setting->number = 0; definition->choices[setting->number]; setting->number++)
        if (!strcasecmp(setting->text, definition->choices[setting->number])) {
            setting->text = definition->choices[setting->number];
            return NULL;
        }
    struct strvec choices = strvec_of(reader->arena, definition->choices);
    return arena_concat(reader->arena, "one of ", strvec_join(reader->arena, choices, '|'));
}

/* A bad value may hold a password, a header, or the end of a token that was wrapped. */
static const char *describe_value(struct arena *arena, int id, const char *text) {
    const char *scheme_end = strstr(text, "://"), *host = scheme_end ? scheme_end + 3 : text;
    bool is_address = definitions[id].type == ADDRESS || definitions[id].type == ADDRESSES;
    bool may_be_secret = setting_is_secret(id) || id == SETTING_CREDENTIAL_HELPER ||
                         id == SETTING_TLS_CLIENT_KEY || strpbrk(text, "=@?\n") ||
                         strlen(text) > LONGEST_SHOWN || (is_address && strpbrk(host, "/ \t"));
    struct strvec words = strvec_split(arena, text, ' ');
    for (size_t i = 1; i < words.count; i++)
        may_be_secret |= strlen(words.items[i]) > 4 && !spelling_is_words(words.items[i]);
    return may_be_secret ? "not valid" : arena_format(arena, "\"%s\"", text);
}

/* Returns NULL, or what was expected instead. */
static const char *read_value(const struct value_reader *reader, int id, struct setting *setting,
                              const char *base) {
    const struct definition *definition = &definitions[id];
    const char *expected = setting_tidy(reader->arena, definition->type, setting, base);
    if (expected)
        return expected;
    if ((!*setting->text && definition->type <= PROGRAM) || means_none(id, setting->text))
        setting->text = definition->fallback;
    if (id == SETTING_CREDENTIAL_HELPER && strstr(setting->text, " -") &&
        access(setting_resolve(reader, setting->text, base), F_OK) != 0)
        return "a program, with no arguments";
    if ((definition->type == PATH || definition->type == ADDRESS) &&
        setting_is_switch(setting->text))
        return definition->type == PATH ? "a path" : "the server's address";
    return convert(reader, definition, setting, base);
}

const char *setting_read(const struct value_reader *reader, enum setting_id id,
                         struct setting *setting, const char *base) {
    const char *expected = read_value(reader, id, setting, base);
    return expected ? arena_format(reader->arena, "%s is %s; expected %s", definitions[id].name,
                                   describe_value(reader->arena, id, setting->text), expected)
                    : NULL;
}

struct setting setting_default(const struct value_reader *reader, enum setting_id id,
                               const char *base) {
    struct setting fallback = {.text = definitions[id].fallback};
    if (*fallback.text)
        convert(reader, &definitions[id], &fallback, base);
    return fallback;
}
