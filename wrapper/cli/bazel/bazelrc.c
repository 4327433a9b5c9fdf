#include "wrapper/cli/bazel/bazelrc.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/utsname.h>

enum { SIZE_LIMIT = 16 << 20, MOST_FILES = 256 };

/* The kinds of option that are followed, after those of `enum rc_value`. */
enum { OPTION_CONFIG = RC_VALUE_COUNT, OPTION_PLATFORM_CONFIG, OPTION_NOTE };

struct rc_option {
    const char *path, *command, *config; /* The last is such as ":clang", or "". */
    int kind;
    const char *value; /* NULL if it has no effect. */
};

struct rc_reader {
    const struct workspace *ws;
    struct rc_choices choices;
    struct rc_option *options; /* In the order of the files. */
    size_t count, files;
    size_t before_ours; /* Later options override those of bazel-init. */
};

static const char *join_continued(struct arena *arena, const char *text) {
    struct buffer joined = {.arena = arena};
    while (*text) {
        const char *rest = after_prefix(text, "\\\n");
        rest = rest ? rest : after_prefix(text, "\\\r\n");
        if (rest)
            text = rest;
        else
            buffer_add_char(&joined, *text++);
    }
    return buffer_text(&joined);
}

/* As Bazel does: a backslash escapes even between quotes, and # starts a comment even in a word. */
static struct strvec split_line(struct arena *arena, const char *at) {
    struct strvec words = {0};
    while (*at && *at != '#') {
        struct buffer word = {.arena = arena};
        char quote = 0;
        for (; *at && (quote || (!isspace((unsigned char)*at) && *at != '#')); at++) {
            if (*at == '\\' && at[1])
                buffer_add_char(&word, *++at);
            else if (quote ? *at == quote : *at == '"' || *at == '\'')
                quote = (char)(quote ? 0 : *at);
            else
                buffer_add_char(&word, *at);
        }
        if (word.size)
            strvec_push(arena, &words, buffer_text(&word));
        at += isspace((unsigned char)*at) != 0;
    }
    return words;
}

static bool is_common(const char *command) {
    return matches_any(command, "common always");
}

/* The value of `--name=value` or `--name value`, or NULL. */
static const char *option_value(struct strvec words, size_t i, const char *name) {
    const char *rest = after_prefix(words.items[i], name);
    if (rest && !*rest && i + 1 < words.count)
        return words.items[i + 1];
    return rest && *rest == '=' ? rest + 1 : NULL;
}

static const char *variable_value(struct strvec words, size_t i, const char *option,
                                  const char *name) {
    const char *assignment = option_value(words, i, option), *inherited = getenv(name);
    const char *rest = assignment ? after_prefix(assignment, name) : NULL;
    if (rest && !*rest)
        return inherited ? inherited : "";
    return rest && *rest == '=' ? rest + 1 : NULL;
}

/* The --config that the word turns on for this machine, "" if it turns that off, or NULL. */
static const char *platform_config(struct arena *arena, const char *word) {
    struct utsname system;
    const char *rest = after_prefix(word, "--enable_platform_specific_config");
    if (!rest)
        return !strcmp(word, "--noenable_platform_specific_config") ? "" : NULL;
    if ((*rest && !matches_any(rest, "=1 =true =yes =t =y")) || uname(&system) != 0)
        return "";
    char *name = arena_string(arena, strcmp(system.sysname, "Darwin") ? system.sysname : "macos");
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return name;
}

static const char *apple_option(struct strvec words, size_t i) {
    const char *platform = option_value(words, i, "--apple_platform_type");
    const char *cpu = option_value(words, i, "--cpu");
    const char *kept = variable_value(words, i, "--repo_env", "BAZEL_NO_APPLE_CPP_TOOLCHAIN");
    return (platform && strcmp(platform, "macos") != 0) || (kept && strcmp(kept, "1") != 0) ||
                   (cpu && matches_any(cpu, "ios_* tvos_* watchos_* visionos_*")) ||
                   matches_any(words.items[i], "--ios_multi_cpus* --tvos_cpus* --watchos_cpus* "
                                               "--visionos_cpus* --catalyst_cpus* --macos_cpus* "
                                               "--apple_crosstool_top*")
               ? words.items[i]
               : NULL;
}

/* What to say of an option that bazel-init is no good with, or NULL. */
static const char *note_on(const struct workspace *ws, struct strvec words, size_t i) {
    const char *executor = option_value(words, i, "--remote_executor");
    if (executor && *executor)
        return "sets --remote_executor, whose workers lack ccshim and your rules; use "
               "ccshim_cc_toolchain";
    if (ws->record.uses_hook)
        return NULL;
    return option_value(words, i, "--crosstool_top") || option_value(words, i, "--extra_toolchains")
               ? "chooses a toolchain; a C++ one of your own needs ccshim_cc_toolchain"
               : NULL;
}

static void add_option(struct rc_reader *reader, struct rc_option option) {
    /* Only the last of these counts. */
    for (size_t i = 0; option.kind == OPTION_PLATFORM_CONFIG && i < reader->count; i++)
        if (reader->options[i].kind == option.kind && !*option.config)
            reader->options[i].value = NULL;
    *ARENA_PUSH(reader->ws->arena, reader->options, reader->count) = option;
}

static void read_options(struct rc_reader *reader, const char *path, struct strvec words) {
    struct arena *arena = reader->ws->arena;
    size_t length = strcspn(words.items[0], ":");
    const char *command = arena_copy(arena, words.items[0], length);
    /* Bazel knows no such command, nor one that follows a byte order mark. */
    if (!islower((unsigned char)*command))
        return;
    for (size_t i = 1; i < words.count; i++) {
        const char *values[] = {
            [RC_REPO_CC] = variable_value(words, i, "--repo_env", "CC"),
            [RC_ACTION_CC] = variable_value(words, i, "--action_env", "CC"),
            [RC_REPO_PATH] = variable_value(words, i, "--repo_env", "PATH"),
            [RC_ACTION_PATH] = variable_value(words, i, "--action_env", "PATH"),
            [RC_STATUS] = option_value(words, i, "--workspace_status_command"),
            [RC_APPLE] = apple_option(words, i),
            [RC_EXECUTOR] = option_value(words, i, "--remote_executor"),
            [OPTION_CONFIG] = option_value(words, i, "--config"),
            [OPTION_PLATFORM_CONFIG] = platform_config(arena, words.items[i]),
            [OPTION_NOTE] = note_on(reader->ws, words, i),
        };
        const char *executor = values[RC_EXECUTOR];
        reader->choices.may_run_remotely |=
            (executor && *executor) || option_value(words, i, "--modify_execution_info");
        const char *cache = option_value(words, i, "--remote_cache");
        reader->choices.has_remote_executor |= executor && *executor;
        reader->choices.has_remote_cache |= cache && *cache;
        const char *disk = option_value(words, i, "--disk_cache");
        reader->choices.has_disk_cache |= disk && *disk;
        for (int kind = 0; kind < (int)COUNT(values); kind++)
            if (values[kind])
                add_option(reader, (struct rc_option){path, command, words.items[0] + length, kind,
                                                      values[kind]});
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): MOST_FILES bounds it. */
static void read_rc(struct rc_reader *reader, const char *path) {
    const struct workspace *ws = reader->ws;
    struct arena *arena = ws->arena;
    struct bytes text;
    if (++reader->files > MOST_FILES || !read_file(arena, path, SIZE_LIMIT, &text))
        return;
    struct strvec lines = strvec_split(arena, join_continued(arena, text.data), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        struct strvec words = split_line(arena, lines.items[i]);
        if (words.count == 2 && matches_any(words.items[0], "import try-import")) {
            const char *inside = after_prefix(words.items[1], "%workspace%/");
            const char *target = path_join(arena, ws->root, inside ? inside : words.items[1]);
            if (strcmp(path_tidy(arena, "/", target), workspace_file(ws, "bazelrc")) != 0) {
                read_rc(reader, target);
            } else {
                reader->choices.importer = path;
                reader->before_ours = reader->count;
            }
        } else if (words.count) {
            read_options(reader, path, words);
        }
    }
}

static void note(struct rc_reader *reader, const char *path, const char *text) {
    struct arena *arena = reader->ws->arena;
    const char *line = arena_format(arena, "%s %s", path, text);
    if (!strvec_has(reader->choices.notes, line))
        strvec_push(arena, &reader->choices.notes, line);
}

static void note_overrides(struct rc_reader *reader) {
    for (size_t i = reader->before_ours; i < reader->count; i++) {
        const struct rc_option *option = &reader->options[i];
        if (option->kind == RC_REPO_CC && !reader->ws->record.uses_hook &&
            !is_common(option->command))
            note(reader, option->path,
                 "sets CC after ccshim's import line, and so goes round ccshim; move that option "
                 "above the line");
        if (option->kind == RC_STATUS && !is_common(option->command))
            note(reader, option->path,
                 "sets --workspace_status_command after ccshim's import line, so no build starts "
                 "the agent or checks for changes; move that option above the line");
    }
}

/* The --configs that are being expanded, innermost first. */
struct expansion {
    const char *command, *config;
    const struct expansion *outer;
};

/* Bazel takes `common` lines first, then `build`, then the command's own, in whichever files. */
static int rank_of(const struct rc_option *option, const struct expansion *expansion) {
    if (strcmp(option->config, expansion->config) != 0)
        return -1;
    if (!strcmp(option->command, "build") || is_common(option->command))
        return expansion->outer || !strcmp(expansion->command, "build")
                   ? !is_common(option->command)
                   : -1;
    return !strcmp(option->command, expansion->command) ? 2 : -1;
}

/* NOLINTNEXTLINE(misc-no-recursion): no --config is expanded within itself. */
static void expand(struct rc_reader *reader, const struct expansion *expansion,
                   struct rc_section *section) {
    for (const struct expansion *outer = expansion->outer; outer; outer = outer->outer)
        if (!strcmp(outer->config, expansion->config))
            return;
    for (int rank = 0; rank <= 2; rank++) {
        for (size_t i = 0; i < reader->count; i++) {
            const struct rc_option *option = &reader->options[i];
            if (!option->value || rank_of(option, expansion) != rank)
                continue;
            if (option->kind < RC_VALUE_COUNT)
                section->of[option->kind] = option->value;
            else if (option->kind != OPTION_NOTE)
                expand(reader,
                       &(struct expansion){expansion->command,
                                           arena_concat(reader->ws->arena, ":", option->value),
                                           expansion},
                       section);
            else if (!strchr(section->name, ':'))
                note(reader, option->path, option->value);
        }
    }
}

static void add_section(struct rc_reader *reader, const char *command, const char *config) {
    struct arena *arena = reader->ws->arena;
    struct rc_choices *choices = &reader->choices;
    struct rc_section section = {.name = arena_concat(arena, command, config)};
    for (size_t i = 0; i < choices->count; i++)
        if (!strcmp(choices->sections[i].name, section.name))
            return;
    expand(reader, &(struct expansion){command, config, NULL}, &section);
    *ARENA_PUSH(arena, choices->sections, choices->count) = section;
}

struct rc_choices rc_read(const struct workspace *ws) {
    struct rc_reader reader = {.ws = ws};
    const char *home = getenv("HOME");
    read_rc(&reader, "/etc/bazel.bazelrc");
    read_rc(&reader, path_join(ws->arena, ws->root, ".bazelrc"));
    if (!reader.choices.importer)
        reader.before_ours = reader.count;
    if (home && *home && strcmp(home, ws->root) != 0)
        read_rc(&reader, path_join(ws->arena, home, ".bazelrc"));
    note_overrides(&reader);
    add_section(&reader, "build", "");
    for (size_t i = 0; i < reader.count; i++) {
        const struct rc_option *option = &reader.options[i];
        add_section(&reader, is_common(option->command) ? "build" : option->command,
                    option->config);
    }
    return reader.choices;
}

const char *rc_last_import(struct arena *arena, const char *path) {
    const char *last = NULL;
    struct bytes text;
    if (!read_file(arena, path, SIZE_LIMIT, &text))
        return NULL;
    struct strvec lines = strvec_split(arena, text.data, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        struct strvec words = split_line(arena, lines.items[i]);
        if (words.count == 2 && !strcmp(words.items[0], "try-import"))
            last = words.items[1];
    }
    return last;
}

const char *rc_word(struct arena *arena, const char *text) {
    return escape_each(arena, text, " \t#'\"\\", "\\");
}

void rc_add_option(struct buffer *rc, const char *section, const char *option, const char *value) {
    struct arena *arena = rc->arena;
    buffer_format(rc, "%s %s%s\n", rc_word(arena, section), option, rc_word(arena, value));
}
