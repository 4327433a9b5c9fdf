/* Finds the variables and files that hold settings, and decides which of them counts. */
#include "cache/config/settings.h"

#include "cache/config/credentials.h"
#include "cache/config/local_folder.h"
#include "cache/config/setting_values.h"
#include "cache/config/spelling.h"
#include "cache/util/files.h"
#include "cache/util/paths.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

extern char **environ;

enum { FILE_LIMIT = 4 << 20, MOST_PLACES = 6 };

struct loader {
    struct arena *arena;
    struct settings *settings;
    const char *cwd;
    struct value_reader reader;
    struct settings_place *places; /* Highest first. The last is being read. */
    size_t place_count;
};

bool is_rule_section(const char *section) {
    const char *rest = after_prefix(section, "rule");
    return rest && (!*rest || isspace((unsigned char)*rest));
}

static void complain(const struct loader *loader, struct setting at, const char *problem) {
    struct arena *arena = loader->arena;
    strvec_push(arena, &loader->settings->problems,
                at.line ? arena_format(arena, "%s:%d: %s", at.origin, at.line, problem)
                        : arena_format(arena, "%s: %s", at.origin, problem));
}

/* Within one place the last line wins, or adds to a list. */
static void offer(struct loader *loader, int id, struct setting setting, const char *base) {
    struct arena *arena = loader->arena;
    struct settings_place *place = &loader->places[loader->place_count - 1];
    struct setting *earlier = &place->of[id];
    const char *problem = setting_read(&loader->reader, id, &setting, base);
    if (id == SETTING_REMOTE)
        place->has_bad_remote = problem != NULL;
    if (problem) {
        complain(loader, setting, problem);
        return;
    }
    if (place->is_projects && setting_is_for_user_alone(id)) {
        complain(loader, setting,
                 arena_format(arena, "a project may not set %s; move it to your own settings file",
                              setting_name(id)));
        return;
    }
    if (earlier->text && *earlier->text && *setting.text && setting_is_repeatable(id))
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
        folder =
            loader->reader.home ? path_join(loader->arena, loader->reader.home, in_home) : NULL;
    return folder ? path_join(loader->arena, folder, name) : NULL;
}

static struct setting highest(const struct loader *loader, int id) {
    for (size_t i = 0; i < loader->place_count; i++)
        if (loader->places[i].of[id].text)
            return loader->places[i].of[id];
    return setting_default(&loader->reader, id, loader->cwd);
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
    struct loader loader = {arena,  settings, cwd ? cwd : "", {arena, home && *home ? home : NULL},
                            places, 0};
    *settings = (struct settings){0};

    load_environment(&loader);
    if (named && *named)
        load_file(&loader, setting_resolve(&loader.reader, named, loader.cwd), true, false);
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
