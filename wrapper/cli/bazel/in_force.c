#include "wrapper/cli/bazel/in_force.h"

#include "cache/util/digest.h"
#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/args/response.h"
#include "wrapper/compiler/family.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

extern char **environ;

enum { SIZE_LIMIT = 4 << 20 };

static const char *const recorded[] = {"HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "PATH", "CC"};
static const char end_mark[] = "# Add your own settings and rules below this line. ";

static void clear_variables(struct arena *arena) {
    struct strvec all = strvec_of(arena, (const char *const *)environ);
    for (size_t i = 0; i < all.count; i++)
        if (after_prefix(all.items[i], "CCSHIM_"))
            unsetenv(arena_copy(arena, all.items[i], strcspn(all.items[i], "=")));
}

void in_force_use(struct arena *arena, const char *path) {
    clear_variables(arena);
    setenv("CCSHIM_CONFIG", path, 1);
}

static void add_setting(struct buffer *into, enum setting_id id, const char *text) {
    struct strvec values = strvec_split(into->arena, text, '\n');
    for (size_t i = 0; i < values.count; i++)
        buffer_format(into, "%s = %s\n", setting_name(id),
                      setting_for_file(into->arena, id, values.items[i]));
}

static const char *quoted(struct arena *arena, const char *word) {
    struct bytes line = response_join(arena, (struct strvec){&word, 1});
    return arena_copy(arena, line.data, line.size - 1);
}

/* Bazel names sources from the workspace down, so a glob that starts above it gets a twin. */
static void add_source_twins(struct buffer *into, const struct workspace *ws,
                             const struct rule *rule) {
    struct arena *arena = into->arena;
    struct strvec globs = rule_words(arena, rule, KEY_SOURCE);
    for (size_t i = 0; i < globs.count; i++) {
        const char *whole = path_tidy(arena, path_parent(arena, rule->file), globs.items[i]);
        const char *inside = path_below(ws->root, whole) ? "/*" : path_below(whole, ws->root);
        if (inside && strcmp(inside + 1, globs.items[i]) != 0)
            buffer_format(into, "source = %s\n", quoted(arena, inside + 1));
    }
}

static void add_rule(struct buffer *into, const struct workspace *ws, const struct ini_file *file,
                     const struct rule *rule) {
    struct arena *arena = into->arena;
    buffer_format(into, "\n[rule %s]\n", rule->name);
    for (const struct ini_entry *entry = file->entries; entry < file->entries + file->count;
         entry++) {
        const char *value = entry->value;
        if (entry->section_line != rule->line)
            continue;
        if (!strcmp(entry->name, "use") && strchr(value, '/'))
            value = quoted(arena, path_join(arena, path_parent(arena, rule->file),
                                            rule_words(arena, rule, KEY_USE).items[0]));
        buffer_format(into, "%s = %s\n", entry->name, value);
    }
    add_source_twins(into, ws, rule);
}

static void add_rules(struct buffer *into, const struct workspace *ws,
                      const struct in_force *in_force) {
    const struct settings *settings = &in_force->settings;
    for (size_t i = 0; i < in_force->rules.count; i++)
        for (size_t j = 0; j < settings->file_count; j++)
            if (settings->files[j].path == in_force->rules.items[i].file)
                add_rule(into, ws, &settings->files[j], &in_force->rules.items[i]);
}

const char *in_force_digest(const struct workspace *ws, const struct in_force *in_force) {
    struct arena *arena = ws->arena;
    const struct setting *of = in_force->settings.of;
    struct buffer text = {.arena = arena}, portable = {.arena = arena};
    if (of[SETTING_MEND].number != MEND_ON)
        add_setting(&text, SETTING_MEND, of[SETTING_MEND].text);
    if (of[SETTING_RELOCATE].number)
        buffer_format(&text, "relocate %s\n", of[SETTING_RELOCATE_FOLDERS].text);
    if (*of[SETTING_DISABLE_RULES].text)
        add_setting(&text, SETTING_DISABLE_RULES, of[SETTING_DISABLE_RULES].text);
    if (*of[SETTING_FALLBACK].text && strcmp(of[SETTING_FALLBACK].text, "off") != 0)
        add_setting(&text, SETTING_FALLBACK, of[SETTING_FALLBACK].text);
    add_rules(&text, ws, in_force);
    if (!text.size)
        return "";
    const char *rest = buffer_text(&text), *root = arena_concat(arena, ws->root, "/");
    for (const char *at; (at = strstr(rest, root)); rest = at + strlen(root))
        buffer_format(&portable, "%.*s%%workspace%%/", (int)(at - rest), rest);
    buffer_add_text(&portable, rest);
    return digest_hex(arena, digest_of(buffer_bytes(&portable), 0));
}

struct strvec in_force_writable(struct arena *arena, const struct in_force *in_force) {
    const char *log = in_force->settings.of[SETTING_LOG].text;
    struct strvec folders = {0};
    char real[PATH_MAX];
    FOR_STRINGS (folder, STRINGS(in_force->settings.of[SETTING_DIR].text,
                                 *log ? path_parent(arena, log) : ""))
        if (*folder && realpath(folder, real) && strcmp(real, "/") != 0)
            strvec_push(arena, &folders, arena_string(arena, real));
    return folders;
}

struct bytes in_force_render(const struct workspace *ws, const struct in_force *in_force,
                             const char *toolchain) {
    struct arena *arena = ws->arena;
    struct buffer text = {.arena = arena};
    buffer_add_text(&text, "# Made from your settings files by each build. Edits are lost.\n");
    /* Defaults too, lest a file that the action finds by itself should supply a value. */
    for (int id = 0; id < SETTING_COUNT; id++)
        if (in_force->settings.of[id].origin || (id != SETTING_CC && id != SETTING_CXX))
            add_setting(&text, id, in_force->settings.of[id].text);
    if (!ws->record.uses_hook)
        buffer_format(&text,
                      "\n[rule " BAZEL_FOLDER_RULE "]\nstep = link\n"
                      "replace = %s => -B/*\nlossy = no\n"
                      "why = Bazel takes the wrapper's folder for the compiler's\n",
                      quoted(arena, arena_format(arena, "-B%s/*", workspace_file(ws, toolchain))));
    add_rules(&text, ws, in_force);
    return buffer_bytes(&text);
}

static void restore_environment(const struct workspace *ws) {
    const struct strvec variables = ws->record.variables;
    clear_variables(ws->arena);
    for (size_t i = 0; i < COUNT(recorded); i++)
        unsetenv(recorded[i]);
    for (size_t i = 0; i < variables.count; i++) {
        const char *variable = variables.items[i], *equals = strchr(variable, '=');
        if (equals)
            setenv(arena_copy(ws->arena, variable, (size_t)(equals - variable)), equals + 1, 1);
    }
}

/* Its settings rank as the variables did that they came from, and its rules go first. */
void in_force_load(const struct workspace *ws, struct in_force *in_force) {
    struct arena *arena = ws->arena;
    struct settings own, *settings = &in_force->settings;
    const char *path = workspace_file(ws, "ccshim.conf");
    in_force_use(arena, access(path, F_OK) == 0 ? path : "");
    settings_load(arena, &own, NULL, NULL);
    restore_environment(ws);
    for (int id = 0; id < SETTING_COUNT; id++)
        if (own.of[id].origin && !strcmp(own.of[id].origin, path))
            setenv(setting_variable(arena, id), setting_for_variable(arena, id, own.of[id].text),
                   1);
    settings_load(arena, settings, ws->record.program, ws->root);

    for (size_t i = 0; i < own.problems.count; i++)
        if (after_prefix(own.problems.items[i], path))
            strvec_push(arena, &settings->problems, own.problems.items[i]);
    if (own.file_count && !strcmp(own.files[0].path, path)) {
        (void)ARENA_PUSH(arena, settings->files, settings->file_count);
        memmove(settings->files + 1, settings->files,
                (settings->file_count - 1) * sizeof *settings->files);
        settings->files[0] = own.files[0];
    }
    in_force->rules = rules_of_user(arena, settings);
}

struct strvec in_force_sources(const struct workspace *ws) {
    struct arena *arena = ws->arena;
    const char *home = getenv("HOME"), *config = getenv("XDG_CONFIG_HOME"),
               *named = getenv("CCSHIM_CONFIG");
    struct strvec paths = strvec_of(
        arena,
        (const char *[]){workspace_file(ws, "ccshim.conf"), "/etc/ccshim.conf",
                         path_join(arena, path_parent(arena, ws->record.program), "ccshim.conf"),
                         named, NULL});
    if (config && *config == '/')
        strvec_push(arena, &paths, path_join(arena, config, "ccshim/ccshim.conf"));
    else if (home && *home)
        strvec_push(arena, &paths, path_join(arena, home, ".config/ccshim/ccshim.conf"));
    /* Actions run under it, in Bazel's output folder. */
    if (home && *home)
        strvec_push(arena, &paths, path_join(arena, home, ".ccshim.conf"));
    for (const char *folder = ws->root;; folder = path_parent(arena, folder)) {
        strvec_push(arena, &paths, path_join(arena, folder, ".ccshim.conf"));
        if (!strcmp(folder, "/"))
            return paths;
    }
}

static struct bytes describe_sources(struct arena *arena, struct strvec paths) {
    struct buffer description = {.arena = arena};
    put_strvec(&description, paths);
    for (size_t i = 0; i < paths.count; i++) {
        struct bytes text;
        bool exists = read_file(arena, paths.items[i], SIZE_LIMIT, &text);
        put_digest(&description, digest_of(exists ? text : bytes_of(""), exists));
    }
    return buffer_bytes(&description);
}

bool in_force_save(struct workspace *ws, const struct in_force *in_force) {
    return workspace_write(ws, "in-force.conf", in_force_render(ws, in_force, ws->record.toolchain),
                           0600) &&
           workspace_write(ws, "sources", describe_sources(ws->arena, in_force_sources(ws)), 0600);
}

bool in_force_is_current(const struct workspace *ws) {
    struct bytes saved, text;
    if (!read_file(ws->arena, workspace_file(ws, "sources"), SIZE_LIMIT, &saved) ||
        !read_file(ws->arena, workspace_file(ws, "in-force.conf"), SIZE_LIMIT, &text) || !text.size)
        return false;
    struct reader reader = reader_of(saved);
    struct strvec paths = get_strvec(ws->arena, &reader);
    /* A copy of a workspace has the original's list. */
    return strvec_has(paths, workspace_file(ws, "ccshim.conf")) &&
           file_holds(ws->arena, workspace_file(ws, "sources"), describe_sources(ws->arena, paths));
}

/* ccshim.conf is a block of ours, which ends with a digest of itself, and then the user's lines. */
struct own_file {
    struct bytes whole;
    const char *users_part;
    bool block_edited;
};

static const char *end_line(struct arena *arena, struct bytes block) {
    return arena_format(arena, "%s(%.8s)\n", end_mark, digest_hex(arena, digest_of(block, 0)));
}

static struct own_file read_own_file(const struct workspace *ws) {
    struct own_file file = {{"", 0}, "", false};
    if (!read_file(ws->arena, workspace_file(ws, "ccshim.conf"), SIZE_LIMIT, &file.whole))
        return (struct own_file){{"", 0}, "", false};
    const char *text = file.whole.data, *mark = strstr(text, end_mark);
    const char *line_end = mark ? strchr(mark, '\n') : NULL;
    file.users_part = line_end ? line_end + 1 : "";
    file.block_edited =
        !mark ||
        !after_prefix(mark, end_line(ws->arena, (struct bytes){text, (size_t)(mark - text)}));
    return file;
}

bool in_force_is_edited(const struct workspace *ws) {
    struct own_file file = read_own_file(ws);
    return file.block_edited || *file.users_part;
}

/* Actions run elsewhere, so a path must not be relative. */
static const char *anchored(struct arena *arena, int id, const char *text, const char *cwd) {
    bool is_program = matches_any(setting_name(id), "cc cxx nvcc computecpp credential_helper");
    return is_program && strchr(text, '/') ? path_join(arena, cwd, text) : text;
}

/* ccshim.conf is an input of Bazel's actions, so it has nothing that is only one user's concern. */
static bool belongs_in_own_file(int id) {
    return matches_any(setting_name(id),
                       "relocate cc cxx nvcc computecpp mend disable_rules fallback");
}

static bool is_from_variable(const struct setting *setting) {
    return setting->origin && !setting->line;
}

static void record_variables(struct workspace *ws, const struct settings *settings,
                             const char *cwd) {
    struct arena *arena = ws->arena;
    struct strvec *variables = &ws->record.variables;
    const char *value;
    *variables = (struct strvec){0};
    for (size_t i = 0; i < COUNT(recorded); i++)
        if ((value = getenv(recorded[i])))
            strvec_push(arena, variables, arena_format(arena, "%s=%s", recorded[i], value));
    if ((value = getenv("CCSHIM_CONFIG")) && *value)
        strvec_push(arena, variables,
                    arena_concat(arena, "CCSHIM_CONFIG=",
                                 *value == '~' && settings->file_count
                                     ? settings->files[0].path
                                     : path_join(arena, cwd, value)));
    for (int id = 0; id < SETTING_COUNT; id++) {
        const char *name = setting_variable(arena, id);
        value =
            setting_is_secret(id) ? getenv(name)
            : is_from_variable(&settings->of[id]) && !belongs_in_own_file(id)
                ? setting_for_variable(arena, id, anchored(arena, id, settings->of[id].text, cwd))
                : NULL;
        /* A password in CCSHIM_REMOTE has become a header. */
        if (setting_is_secret(id) && is_from_variable(&settings->of[id]))
            value = setting_for_variable(arena, id, settings->of[id].text);
        if (value && *value)
            strvec_push(arena, variables, arena_format(arena, "%s=%s", name, value));
    }
}

static void add_block(struct buffer *text, const struct settings *settings, const char *cwd) {
    struct arena *arena = text->arena;
    buffer_add_text(text,
                    "# Written by `ccshim bazel-init`, for Bazel's actions in this checkout.\n"
                    "# in-force.conf shows every setting. These were in the environment:\n");
    for (int id = 0; id < SETTING_COUNT; id++)
        if (is_from_variable(&settings->of[id]) && belongs_in_own_file(id))
            add_setting(text, id, anchored(arena, id, settings->of[id].text, cwd));
    buffer_add_text(text, end_line(arena, buffer_bytes(text)));
}

bool in_force_capture(struct workspace *ws, const char *cwd, struct own_backup *backup) {
    struct arena *arena = ws->arena;
    struct own_file old = read_own_file(ws);
    struct buffer text = {.arena = arena};
    struct settings here;
    /* A relative path in a variable is from here. */
    settings_load(arena, &here, ws->record.program, cwd);
    record_variables(ws, &here, cwd);
    add_block(&text, &here, cwd);
    buffer_add_text(&text, old.users_part);

    *backup = (struct own_backup){old.whole, NULL};
    for (int number = 1; old.block_edited && !backup->saved_as; number++) {
        const char *name = arena_format(arena, "ccshim.conf.edited-%d", number);
        backup->saved_as = access(workspace_file(ws, name), F_OK) != 0 ? name : NULL;
    }
    return (!backup->saved_as || workspace_write(ws, backup->saved_as, old.whole, 0600)) &&
           workspace_write(ws, "ccshim.conf", buffer_bytes(&text), 0600);
}

void in_force_revert(struct workspace *ws, const struct own_backup *backup) {
    if (!backup->replaced.data)
        return;
    if (!backup->replaced.size)
        unlink(workspace_file(ws, "ccshim.conf"));
    else if (workspace_write(ws, "ccshim.conf", backup->replaced, 0600) && backup->saved_as)
        unlink(workspace_file(ws, backup->saved_as));
}
