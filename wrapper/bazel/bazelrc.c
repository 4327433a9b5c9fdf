#include "wrapper/bazel/bazelrc.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"

#include <ctype.h>
#include <stdlib.h>

enum { SIZE_LIMIT = 16 << 20, MOST_FILES = 256 };

struct rc_reader {
    const struct site *site;
    struct rc_choices choices;
    size_t files;
    bool after_ours; /* So that a line overrides those of bazel-init. */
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

static struct rc_section *section_of(struct rc_reader *reader, const char *command) {
    struct rc_choices *choices = &reader->choices;
    if (matches_any(command, "common common:* always always:*"))
        command = arena_concat(reader->site->arena, "build", command + strlen("common"));
    for (size_t i = 0; i < choices->count; i++)
        if (!strcmp(choices->sections[i].name, command))
            return &choices->sections[i];
    struct rc_section *section = ARENA_PUSH(reader->site->arena, choices->sections, choices->count);
    section->name = command;
    return section;
}

/* The value of `--name=value` or `--name value`, or NULL. */
static const char *option_value(struct strvec words, size_t i, const char *name) {
    const char *rest = after_prefix(words.items[i], name);
    if (rest && !*rest && i + 1 < words.count)
        return words.items[i + 1];
    return rest && *rest == '=' ? rest + 1 : NULL;
}

static const char *value_of_cc(const char *assignment) {
    const char *inherited = getenv("CC");
    if (assignment && !strcmp(assignment, "CC"))
        return inherited ? inherited : "";
    return assignment ? after_prefix(assignment, "CC=") : NULL;
}

static void note(struct rc_reader *reader, const char *path, const char *text) {
    struct arena *arena = reader->site->arena;
    const char *line = arena_format(arena, "%s %s", path, text);
    if (!strvec_has(reader->choices.notes, line))
        strvec_push(arena, &reader->choices.notes, line);
}

static void read_options(struct rc_reader *reader, const char *path, struct strvec words) {
    const char *command = words.items[0], *value;
    bool overrides = reader->after_ours && !matches_any(command, "common common:* always always:*");
    for (size_t i = 1; i < words.count; i++) {
        if ((value = value_of_cc(option_value(words, i, "--repo_env")))) {
            section_of(reader, command)->repo_cc = value;
            if (overrides)
                note(reader, path,
                     "sets CC after ccshim's import line, and so goes round ccshim; move that "
                     "option above the line");
        } else if ((value = value_of_cc(option_value(words, i, "--action_env")))) {
            section_of(reader, command)->action_cc = value;
        } else if ((value = option_value(words, i, "--workspace_status_command"))) {
            section_of(reader, command)->status_command = value;
            if (overrides)
                note(reader, path,
                     "sets --workspace_status_command after ccshim's import line, so no build "
                     "starts the agent; move that option above the line");
        } else if (!strchr(command, ':') && (option_value(words, i, "--crosstool_top") ||
                                             option_value(words, i, "--extra_toolchains"))) {
            note(reader, path,
                 "chooses a toolchain; a C++ one of your own needs ccshim_cc_toolchain");
        }
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): MOST_FILES bounds it. */
static void read_rc(struct rc_reader *reader, const char *path) {
    const struct site *site = reader->site;
    struct arena *arena = site->arena;
    struct bytes text;
    if (path_below(path, site->folder)) {
        reader->after_ours = true;
        return;
    }
    if (++reader->files > MOST_FILES || !read_file(arena, path, SIZE_LIMIT, &text))
        return;
    const char *unmarked = after_prefix(text.data, "\xef\xbb\xbf");
    struct strvec lines =
        strvec_split(arena, join_continued(arena, unmarked ? unmarked : text.data), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        struct strvec words = split_line(arena, lines.items[i]);
        if (words.count == 2 && matches_any(words.items[0], "import try-import")) {
            const char *inside = after_prefix(words.items[1], "%workspace%/");
            read_rc(reader, path_join(arena, site->workspace, inside ? inside : words.items[1]));
        } else if (words.count) {
            read_options(reader, path, words);
        }
    }
}

struct rc_choices rc_read(const struct site *site) {
    struct rc_reader reader = {.site = site};
    const char *home = getenv("HOME");
    section_of(&reader, "build");
    read_rc(&reader, "/etc/bazel.bazelrc");
    read_rc(&reader, path_join(site->arena, site->workspace, ".bazelrc"));
    reader.after_ours = true;
    if (home && *home && strcmp(home, site->workspace) != 0)
        read_rc(&reader, path_join(site->arena, home, ".bazelrc"));
    return reader.choices;
}

const char *rc_word(struct arena *arena, const char *text) {
    struct buffer word = {.arena = arena};
    for (; *text; text++) {
        if (strchr(" \t#'\"\\", *text))
            buffer_add_char(&word, '\\');
        buffer_add_char(&word, *text);
    }
    return buffer_text(&word);
}
