#include "cache/util/settings.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "cache/util/setting_types.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

extern char **environ;

enum { FILE_LIMIT = 4 << 20 };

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
    [SETTING_CC] = {"cc", "cc", PROGRAM, {0}},
    [SETTING_CXX] = {"cxx", "c++", PROGRAM, {0}},
    [SETTING_KEY_ENV] = {"key_env", "", NAMES, {0}},
    [SETTING_IGNORE_ENV] = {"ignore_env", "", NAMES, {0}},
    [SETTING_LOG] = {"log", "", PATH, {0}},
    [SETTING_NVCC] = {"nvcc", "nvcc", PROGRAM, {0}},
    [SETTING_COMPUTECPP] = {"computecpp", "", PROGRAM, {0}},
    [SETTING_MEND] = {"mend", "on", CHOICE, {"off", "on"}},
    [SETTING_DISABLE_RULES] = {"disable_rules", "", NAMES, {0}},
    [SETTING_FALLBACK] = {"fallback", "", WORDS, {0}},
    [SETTING_MEMORY] = {"memory", "auto", BUDGET, {0}},
    [SETTING_REMOTE_UPLOAD] = {"remote_upload", "on", CHOICE, {"off", "on"}},
    [SETTING_REMOTE_EXEC] = {"remote_exec", "off", CHOICE, {"off", "on", "race"}},
    [SETTING_TRUSTED_REMOTES] = {"trusted_remotes", "", NAMES, {0}},
    [SETTING_REMOTE] = {"remote", "", ADDRESS, {0}},
    [SETTING_REMOTE_INSTANCE_NAME] = {"remote_instance_name", "", TEXT, {0}},
    [SETTING_REMOTE_HEADER] = {"remote_header", "", HEADERS, {0}},
    [SETTING_REMOTE_TIMEOUT] = {"remote_timeout", "2s", TIME, {0}},
    [SETTING_REMOTE_RETRIES] = {"remote_retries", "3", NUMBER, {0}},
    [SETTING_REMOTE_CACHE_COMPRESSION] = {"remote_cache_compression", "on", CHOICE, {"off", "on"}},
    [SETTING_REMOTE_DEFAULT_EXEC_PROPERTIES] = {"remote_default_exec_properties", "", PAIRS, {0}},
    [SETTING_REMOTE_QUEUE_TIMEOUT] = {"remote_queue_timeout", "2m", TIME, {0}},
    [SETTING_REMOTE_EXEC_TIMEOUT] = {"remote_exec_timeout", "20m", TIME, {0}},
    [SETTING_TLS_CERTIFICATE] = {"tls_certificate", "", PATH, {0}},
    [SETTING_TLS_CLIENT_CERTIFICATE] = {"tls_client_certificate", "", PATH, {0}},
    [SETTING_TLS_CLIENT_KEY] = {"tls_client_key", "", PATH, {0}},
    [SETTING_CREDENTIAL_HELPER] = {"credential_helper", "", PROGRAM, {0}},
    [SETTING_AGENT_IDLE] = {"agent_idle", "10m", TIME, {0}},
};

struct loader {
    struct arena *arena;
    struct settings *settings;
    const char *cwd, *home;
    const char *project_file; /* Or NULL. */
    const char *users_remote; /* The highest that is not the project's, or NULL. */
};

/* An empty variable counts as unset, so the environment needs a word to cancel a file's value. */
static bool means_none(int id, const char *text) {
    if (*definitions[id].fallback || id == SETTING_DIR || id == SETTING_REMOTE_INSTANCE_NAME)
        return false;
    return !strcasecmp(text, "none") || (!strcasecmp(text, "off") && id != SETTING_FALLBACK);
}

const char *setting_for_file(struct arena *arena, enum setting_id id, const char *line) {
    bool is_plain = !strpbrk(line, "#;$~\"'") && !strcmp(ini_trim(arena, line), line);
    const char *quote = !strchr(line, '"') ? "\"" : !strchr(line, '\'') ? "'" : NULL;
    return is_plain || !quote || definitions[id].type == WORDS
               ? line
               : arena_format(arena, "%s%s%s", quote, line, quote);
}

const char *setting_for_variable(enum setting_id id, const char *text) {
    return !*text && means_none(id, "none") ? "none" : text;
}

const char *setting_name(enum setting_id id) {
    return definitions[id].name;
}

bool setting_is_secret(enum setting_id id) {
    return id == SETTING_REMOTE_HEADER;
}

bool is_rule_section(const char *section) {
    const char *rest = after_prefix(section, "rule");
    return rest && (!*rest || isspace((unsigned char)*rest));
}

static const char *resolve(const struct loader *loader, const char *path, const char *base) {
    const char *below_home = path_below(path, "~");
    if (below_home && loader->home)
        return arena_concat(loader->arena, loader->home, below_home);
    return *path && *path != '/' ? path_join(loader->arena, base, path) : path;
}

/* Fills in `setting` from its text. Returns NULL, or what was expected instead. */
static const char *convert(const struct loader *loader, const struct definition *definition,
                           struct setting *setting, const char *base) {
    enum type type = definition->type;
    if (type == PATH || (type == PROGRAM && strchr(setting->text, '/') &&
                         (setting->line || *setting->text == '~' ||
                          definition == &definitions[SETTING_CREDENTIAL_HELPER])))
        setting->text = resolve(loader, setting->text, base);
    if (type != CHOICE)
        return setting_parse(loader->arena, type, setting);
    for (setting->number = 0; definition->choices[setting->number]; setting->number++)
        if (!strcasecmp(setting->text, definition->choices[setting->number])) {
            setting->text = definition->choices[setting->number];
            return NULL;
        }
    struct strvec choices = strvec_of(loader->arena, definition->choices);
    return arena_concat(loader->arena, "one of ", strvec_join(loader->arena, choices, '|'));
}

static void complain(const struct loader *loader, struct setting at, const char *problem) {
    struct arena *arena = loader->arena;
    strvec_push(arena, &loader->settings->problems,
                at.line ? arena_format(arena, "%s:%d: %s", at.origin, at.line, problem)
                        : arena_format(arena, "%s: %s", at.origin, problem));
}

static int find_definition(const char *name) {
    for (int id = 0; id < SETTING_COUNT; id++)
        if (!strcasecmp(name, definitions[id].name))
            return id;
    return -1;
}

/* These would let whoever wrote the project's file use the user's identity. */
static bool is_for_user_alone(int id) {
    return id == SETTING_TRUSTED_REMOTES || id == SETTING_TLS_CLIENT_CERTIFICATE ||
           id == SETTING_TLS_CLIENT_KEY || id == SETTING_CREDENTIAL_HELPER;
}

static bool is_projects(const struct loader *loader, const struct setting *setting) {
    return setting->origin && setting->origin == loader->project_file;
}

/* A bad address may have a password in it. */
static const char *describe_value(struct arena *arena, int id, const char *text) {
    bool may_be_secret = setting_is_secret(id) || (id == SETTING_REMOTE && strpbrk(text, "@?"));
    return may_be_secret ? "not valid" : arena_format(arena, "\"%s\"", text);
}

/* Sources are offered highest first. Within one file the last line wins, or adds to a list. */
static void offer(struct loader *loader, int id, struct setting setting, const char *base) {
    struct arena *arena = loader->arena;
    const struct definition *definition = &definitions[id];
    struct setting *current = &loader->settings->of[id];
    const char *expected =
        setting.line ? setting_unquote(arena, definition->type, &setting, base) : NULL;
    if ((!*setting.text && definition->type <= PROGRAM) || means_none(id, setting.text))
        setting.text = definition->fallback;
    expected = expected ? expected : convert(loader, definition, &setting, base);
    if (expected) {
        complain(loader, setting,
                 arena_format(arena, "%s is %s; expected %s", definition->name,
                              describe_value(arena, id, setting.text), expected));
        return;
    }
    if (is_projects(loader, &setting) && is_for_user_alone(id)) {
        complain(loader, setting,
                 arena_format(arena, "a project may not set %s; move it to your own settings file",
                              definition->name));
        return;
    }
    if (id == SETTING_REMOTE && !loader->users_remote && !is_projects(loader, &setting))
        loader->users_remote = setting.text;
    if (current->text && current->origin != setting.origin)
        return;
    if (current->text && *current->text && *setting.text &&
        (definition->type == HEADERS || definition->type == PAIRS))
        setting.text = arena_format(arena, "%s\n%s", current->text, setting.text);
    *current = setting;
}

static void load_environment(struct loader *loader) {
    for (char **variable = environ; *variable; variable++) {
        const char *rest = after_prefix(*variable, "CCSHIM_");
        const char *equals = rest ? strchr(rest, '=') : NULL;
        if (!equals)
            continue;
        const char *name = arena_copy(loader->arena, *variable, (size_t)(equals - *variable));
        const char *value = ini_trim(loader->arena, equals + 1);
        int id = find_definition(name + (rest - *variable));
        if (id >= 0 && *value)
            offer(loader, id, (struct setting){.text = value, .origin = name}, loader->cwd);
    }
}

static void load_entry(struct loader *loader, const char *path, const struct ini_entry *entry) {
    struct arena *arena = loader->arena;
    struct setting setting = {.text = entry->value, .origin = path, .line = entry->line};
    int id = find_definition(entry->name);
    if (is_rule_section(entry->section))
        return;
    if (*entry->section)
        complain(loader, setting,
                 arena_format(arena, "unknown section [%s]; settings go above the first section",
                              entry->section));
    else if (id < 0)
        complain(
            loader, setting,
            arena_format(arena, "unknown setting \"%s\"; `ccshim config` lists them", entry->name));
    else
        offer(loader, id, setting, path_parent(arena, path));
}

static void load_file(struct loader *loader, const char *path, bool required) {
    struct settings *settings = loader->settings;
    struct bytes text;
    for (size_t i = 0; i < settings->file_count; i++)
        if (!strcmp(settings->files[i].path, path))
            return;
    if (!read_file(loader->arena, path, FILE_LIMIT, &text)) {
        int error = errno;
        struct stat status;
        bool exists = error != ENOENT && stat(path, &status) == 0;
        if (exists ? !is_null_device(&status) : required)
            complain(loader, (struct setting){.origin = path},
                     error == EINVAL ? "not a regular file" : strerror(error));
        return;
    }
    struct ini_file file = ini_read(loader->arena, path, text, &settings->problems);
    *ARENA_PUSH(loader->arena, settings->files, settings->file_count) = file;
    for (size_t i = 0; i < file.count; i++)
        load_entry(loader, path, &file.entries[i]);
}

static void load_project_file(struct loader *loader) {
    for (const char *folder = loader->cwd; *folder; folder = path_parent(loader->arena, folder)) {
        const char *path = path_join(loader->arena, folder, ".ccshim.conf");
        struct stat entry, target;
        /* Anyone can leave a file, or a link to one, in a shared folder above the build. */
        if (lstat(path, &entry) == 0 && stat(path, &target) == 0 &&
            (!entry.st_uid || entry.st_uid == geteuid()) &&
            (!target.st_uid || target.st_uid == geteuid())) {
            loader->project_file = path;
            load_file(loader, path, false);
            return;
        }
        if (!strcmp(folder, "/"))
            return;
    }
}

/* NULL if neither the variable nor HOME says where it is. */
static const char *xdg_path(const struct loader *loader, const char *variable, const char *in_home,
                            const char *name) {
    const char *folder = getenv(variable);
    if (!folder || *folder != '/')
        folder = loader->home ? path_join(loader->arena, loader->home, in_home) : NULL;
    return folder ? path_join(loader->arena, folder, name) : NULL;
}

/* A project that names the server, or says which servers are genuine, gets the user's credentials
 * only if the user has agreed to that. */
static void withhold_credentials(const struct loader *loader) {
    static const enum setting_id credentials[] = {
        SETTING_REMOTE_HEADER, SETTING_TLS_CLIENT_CERTIFICATE, SETTING_TLS_CLIENT_KEY,
        SETTING_CREDENTIAL_HELPER};
    struct setting *of = loader->settings->of;
    const char *remote = of[SETTING_REMOTE].text;
    bool redirects = is_projects(loader, &of[SETTING_TLS_CERTIFICATE]) ||
                     (is_projects(loader, &of[SETTING_REMOTE]) &&
                      strcmp(remote, loader->users_remote ? loader->users_remote : "") != 0);
    if (!redirects || !*remote ||
        strvec_has(strvec_split(loader->arena, of[SETTING_TRUSTED_REMOTES].text, ' '), remote))
        return;
    for (size_t i = 0; i < COUNT(credentials); i++) {
        struct setting *credential = &of[credentials[i]];
        if (*credential->text && !is_projects(loader, credential)) {
            *credential = (struct setting){.text = ""};
            loader->settings->withheld_from = loader->project_file;
        }
    }
}

void settings_load(struct arena *arena, struct settings *settings, const char *program,
                   const char *cwd) {
    const char *home = getenv("HOME"), *named = getenv("CCSHIM_CONFIG");
    struct loader loader = {arena, settings, cwd ? cwd : "", home && *home ? home : NULL,
                            NULL,  NULL};
    *settings = (struct settings){0};

    load_environment(&loader);
    if (named && *named)
        load_file(&loader, resolve(&loader, named, loader.cwd), true);
    if (program) {
        const char *folder = path_parent(arena, path_join(arena, loader.cwd, program));
        load_file(&loader, path_join(arena, folder, "ccshim.conf"), false);
    }
    load_project_file(&loader);
    const char *user_file = xdg_path(&loader, "XDG_CONFIG_HOME", ".config", "ccshim/ccshim.conf");
    if (user_file)
        load_file(&loader, user_file, false);
    load_file(&loader, "/etc/ccshim.conf", false);

    for (int id = 0; id < SETTING_COUNT; id++)
        if (!settings->of[id].text)
            offer(&loader, id, (struct setting){.text = definitions[id].fallback}, loader.cwd);
    withhold_credentials(&loader);
    if (!*settings->of[SETTING_DIR].text) {
        const char *folder = xdg_path(&loader, "XDG_CACHE_HOME", ".cache", "ccshim");
        settings->of[SETTING_DIR].text = folder ? folder : "";
    }
}
