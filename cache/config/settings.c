#include "cache/config/settings.h"

#include "cache/config/credentials.h"
#include "cache/config/local_folder.h"
#include "cache/config/setting_types.h"
#include "cache/config/spelling.h"
#include "cache/util/files.h"
#include "cache/util/paths.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

extern char **environ;

enum { FILE_LIMIT = 4 << 20, MOST_PLACES = 6, LONGEST_SHOWN = 80 };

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

struct loader {
    struct arena *arena;
    struct settings *settings;
    const char *cwd, *home;
    struct settings_place *places; /* Highest first. The last is being read. */
    size_t place_count;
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
    bool is_plain = !strpbrk(line, type == HEADERS || type == PAIRS ? "#;$~\"', " : "#;$~\"'") &&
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
    if (type == PROGRAMS)
        return setting_parse_programs(loader->arena, setting, base, loader->home,
                                      definition == &definitions[SETTING_FALLBACK]
                                          ? "off, or compilers with no flags, separated by spaces"
                                          : "programs with no arguments, separated by spaces");
    if (type == FOLDERS)
        return setting_parse_folders(loader->arena, setting, base, loader->home);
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

int setting_called(const char *name) {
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
static const char *read_value(const struct loader *loader, int id, struct setting *setting,
                              const char *base) {
    const struct definition *definition = &definitions[id];
    const char *expected = setting_tidy(loader->arena, definition->type, setting, base);
    if (expected)
        return expected;
    if ((!*setting->text && definition->type <= PROGRAM) || means_none(id, setting->text))
        setting->text = definition->fallback;
    if (id == SETTING_CREDENTIAL_HELPER && strstr(setting->text, " -") &&
        access(resolve(loader, setting->text, base), F_OK) != 0)
        return "a program, with no arguments";
    if ((definition->type == PATH || definition->type == ADDRESS) &&
        setting_is_switch(setting->text))
        return definition->type == PATH ? "a path" : "the server's address";
    return convert(loader, definition, setting, base);
}

/* Within one place the last line wins, or adds to a list. */
static void offer(struct loader *loader, int id, struct setting setting, const char *base) {
    struct arena *arena = loader->arena;
    const struct definition *definition = &definitions[id];
    struct settings_place *place = &loader->places[loader->place_count - 1];
    struct setting *earlier = &place->of[id];
    const char *expected = read_value(loader, id, &setting, base);
    if (id == SETTING_REMOTE)
        place->has_bad_remote = expected != NULL;
    if (expected) {
        complain(loader, setting,
                 arena_format(arena, "%s is %s; expected %s", definition->name,
                              describe_value(arena, id, setting.text), expected));
        return;
    }
    if (place->is_projects && is_for_user_alone(id)) {
        complain(loader, setting,
                 arena_format(arena, "a project may not set %s; move it to your own settings file",
                              definition->name));
        return;
    }
    if (earlier->text && *earlier->text && *setting.text &&
        (definition->type == HEADERS || definition->type == PAIRS))
        setting.text = arena_format(arena, "%s\n%s", earlier->text, setting.text);
    else if (earlier->text && strcmp(earlier->text, setting.text) != 0)
        setting.replaced_line = earlier->line;
    *earlier = setting;
}

static void begin_place(struct loader *loader, bool is_projects) {
    loader->places[loader->place_count++] = (struct settings_place){.is_projects = is_projects};
}

/* Other programs may have variables that start with CCSHIM_, so most unknown ones are let be. */
static void check_variable(struct loader *loader, const char *name, const char *rest) {
    int meant = setting_meant_by(rest);
    if (meant == SETTING_REMOTE)
        loader->places[0].has_bad_remote |= !loader->places[0].of[SETTING_REMOTE].text;
    if (meant >= 0)
        strvec_push(loader->arena, &loader->settings->warnings,
                    arena_format(loader->arena,
                                 "%s is no setting, and is ignored; did you mean %s?", name,
                                 setting_variable(loader->arena, meant)));
}

const char *setting_variable(struct arena *arena, enum setting_id id) {
    char *name = arena_concat(arena, "CCSHIM_", setting_name(id));
    for (char *c = name; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    return name;
}

static void load_environment(struct loader *loader) {
    begin_place(loader, false);
    for (char **variable = environ; *variable; variable++) {
        const char *rest = after_prefix(*variable, "CCSHIM_");
        const char *equals = rest ? strchr(rest, '=') : NULL;
        if (!equals)
            continue;
        const char *name = arena_copy(loader->arena, *variable, (size_t)(equals - *variable));
        const char *value = ini_trim(loader->arena, equals + 1);
        rest = name + (rest - *variable);
        int id = setting_called(rest);
        if (id >= 0 && *value)
            offer(loader, id, (struct setting){.text = value, .origin = name}, loader->cwd);
        else if (*value && !matches_any(rest, "CONFIG INSIDE"))
            check_variable(loader, name, rest);
    }
}

/* A name that is not known may be part of a secret, as when a token is wrapped onto a second line.
 * So it is shown only if it is nearly a setting's, or if it is plain words and no header is near.
 */
static const char *shown_name(const char *name, bool follows_secret) {
    return setting_meant_by(name) >= 0 || (!follows_secret && spelling_is_words(name)) ? name
                                                                                       : "<hidden>";
}

static void load_entry(struct loader *loader, const char *path, const struct ini_entry *entry,
                       bool follows_secret) {
    struct arena *arena = loader->arena;
    struct setting setting = {.text = entry->value, .origin = path, .line = entry->line};
    int id = setting_called(entry->name);
    if (id >= 0 && !*entry->section) {
        offer(loader, id, setting, path_parent(arena, path));
        return;
    }
    const char *bare = strcasestr(entry->name, "ccshim_");
    int meant = setting_meant_by(bare ? bare + strlen("ccshim_") : entry->name);
    struct settings_place *place = &loader->places[loader->place_count - 1];
    place->has_bad_remote |= meant == SETTING_REMOTE && !place->of[SETTING_REMOTE].text;
    if (*entry->section)
        complain(loader, setting,
                 arena_format(arena, "unknown section [%s]; settings go above the first section",
                              shown_name(entry->section, follows_secret)));
    else
        complain(loader, setting,
                 arena_format(
                     arena, "unknown setting \"%s\"; %s", shown_name(entry->name, follows_secret),
                     meant >= 0       ? arena_format(arena, "did you mean %s?", setting_name(meant))
                     : follows_secret ? "a header must be on one line"
                                      : "`ccshim config` lists them"));
}

/* The second line of a wrapped header is left behind when the first is made a comment. */
static bool has_header_in_comment(struct bytes text) {
    const char *at = memmem(text.data, text.size, "remote_header", strlen("remote_header"));
    while (at && at > text.data && (at[-1] == ' ' || at[-1] == '\t'))
        at--;
    return at && at > text.data && (at[-1] == '#' || at[-1] == ';');
}

static void load_entries(struct loader *loader, struct ini_file *file, bool follows_secret) {
    for (struct ini_entry *entry = file->entries; entry && entry < file->entries + file->count;
         entry++) {
        if (!is_rule_section(entry->section))
            load_entry(loader, file->path, entry, follows_secret);
        else if (!spelling_is_words(entry->name) || strcasestr(entry->name, "header"))
            entry->name = shown_name(entry->name, true); /* Messages about rules quote it. */
        struct settings_place *place = &loader->places[loader->place_count - 1];
        /* A remote set below a rule is not in force, so the file's credentials have none. */
        place->has_bad_remote |= is_rule_section(entry->section) && !strcmp(entry->name, "remote");
        follows_secret |= strcasestr(entry->name, "header") != NULL;
    }
}

bool settings_have_file(const struct settings *settings, const char *path) {
    for (size_t i = 0; i < settings->file_count; i++)
        if (!strcmp(settings->files[i].path, path))
            return true;
    return false;
}

static void load_file(struct loader *loader, const char *path, bool required, bool is_projects) {
    struct settings *settings = loader->settings;
    struct bytes text;
    if (settings_have_file(settings, path))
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
    begin_place(loader, is_projects);
    load_entries(loader, &file, has_header_in_comment(text));
}

static void load_project_file(struct loader *loader) {
    for (const char *folder = loader->cwd; *folder; folder = path_parent(loader->arena, folder)) {
        const char *path = path_join(loader->arena, folder, ".ccshim.conf");
        struct stat entry, target;
        /* Anyone can leave a file, or a link to one, in a shared folder above the build. */
        if (lstat(path, &entry) == 0 && stat(path, &target) == 0 &&
            (!entry.st_uid || entry.st_uid == geteuid()) &&
            (!target.st_uid || target.st_uid == geteuid())) {
            load_file(loader, path, false, true);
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

static struct setting highest(const struct loader *loader, int id) {
    struct setting fallback = {.text = definitions[id].fallback};
    for (size_t i = 0; i < loader->place_count; i++)
        if (loader->places[i].of[id].text)
            return loader->places[i].of[id];
    if (*fallback.text)
        convert(loader, &definitions[id], &fallback, loader->cwd);
    return fallback;
}

static void choose_dir(const struct loader *loader) {
    const char *usual = xdg_path(loader, "XDG_CACHE_HOME", ".cache", "ccshim");
    /* A nested call uses no cache, and what it looks at would count as an input of the step. */
    const char *inside = getenv("CCSHIM_INSIDE");
    const char *local =
        usual && !(inside && *inside) ? local_folder_for(loader->arena, usual) : NULL;
    loader->settings->network_dir = local ? usual : NULL;
    loader->settings->of[SETTING_DIR].text = local ? local : usual ? usual : "";
}

void settings_load(struct arena *arena, struct settings *settings, const char *program,
                   const char *cwd) {
    const char *home = getenv("HOME"), *named = getenv("CCSHIM_CONFIG");
    struct settings_place places[MOST_PLACES];
    struct loader loader = {arena,  settings, cwd ? cwd : "", home && *home ? home : NULL,
                            places, 0};
    *settings = (struct settings){0};

    load_environment(&loader);
    if (named && *named)
        load_file(&loader, resolve(&loader, named, loader.cwd), true, false);
    if (program) {
        const char *folder = path_parent(arena, path_join(arena, loader.cwd, program));
        load_file(&loader, path_join(arena, folder, "ccshim.conf"), false, false);
    }
    load_project_file(&loader);
    const char *user_file = xdg_path(&loader, "XDG_CONFIG_HOME", ".config", "ccshim/ccshim.conf");
    if (user_file)
        load_file(&loader, user_file, false, false);
    load_file(&loader, "/etc/ccshim.conf", false, false);

    for (int id = 0; id < SETTING_COUNT; id++)
        settings->of[id] = highest(&loader, id);
    credentials_choose(arena, settings, places, loader.place_count);
    if (!*settings->of[SETTING_DIR].text)
        choose_dir(&loader);
}
