/* `ccshim bazel-init`. */
#include "wrapper/cli/bazel/init.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/cli/bazel/callbacks.h"
#include "wrapper/cli/bazel/check.h"
#include "wrapper/cli/bazel/hook.h"
#include "wrapper/cli/bazel/setup.h"
#include "wrapper/cli/bazel/toolchain.h"
#include "wrapper/cli/bazel/xcode.h"
#include "wrapper/print/message.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

extern char **environ;

enum { SIZE_LIMIT = 16 << 20 };

/* Bazel passes it by for a teammate who has no such file. */
#define IMPORT_LINE "try-import %workspace%/.ccshim/bazelrc"

/* Also the sign that the folder is ours. */
static const char ignore_all[] = "# Written by `ccshim bazel-init`: all of this is for one user.\n"
                                 "*\n";

#define tell(ws, ...) puts(printable((ws)->arena, arena_format((ws)->arena, __VA_ARGS__)))

static int fail(const struct workspace *ws) {
    say(ws->arena, "%s", ws->problem);
    return 1;
}

static void say_all(struct arena *arena, const char *prefix, struct strvec lines) {
    for (size_t i = 0; i < lines.count; i++)
        say(arena, "%s%s", prefix, lines.items[i]);
}

enum folder_state { FOLDER_ABSENT, FOLDER_OURS, FOLDER_FOREIGN };

static enum folder_state examine_folder(struct workspace *ws) {
    struct stat status;
    struct bytes text;
    if (lstat(ws->folder, &status) != 0)
        return FOLDER_ABSENT;
    bool is_ours =
        S_ISDIR(status.st_mode) &&
        read_file(ws->arena, workspace_file(ws, ".gitignore"), sizeof ignore_all, &text) &&
        !strcmp(text.data, ignore_all);
    if (is_ours) {
        workspace_lock(ws);
        workspace_load_record(ws);
    }
    return is_ours ? FOLDER_OURS : FOLDER_FOREIGN;
}

/* From its first byte to just past its line ending. */
static bool find_line(struct arena *arena, struct bytes text, size_t *start, size_t *end) {
    for (*start = 0; *start < text.size; *start = *end) {
        const char *line = text.data + *start, *newline = memchr(line, '\n', text.size - *start);
        *end = newline ? (size_t)(newline + 1 - text.data) : text.size;
        if (!strcmp(ini_trim(arena, arena_copy(arena, line, *end - *start)), IMPORT_LINE))
            return true;
    }
    return false;
}

/* Ends the last line, and then any continuation that it asks for. */
static const char *breaks_after(struct arena *arena, const char *text, const char *ending) {
    const char *breaks = *text && !has_suffix(text, "\n") ? ending : "";
    const char *ended = arena_concat(arena, text, breaks);
    bool continues = has_suffix(ended, "\\\n") || has_suffix(ended, "\\\r\n");
    return arena_concat(arena, breaks, continues ? ending : "");
}

/* Appends the line to .bazelrc, and notes how in the record. The file is edited in place, so that
 * it keeps its owner, its mode and any link to it. */
static bool import_add(struct workspace *ws) {
    struct arena *arena = ws->arena;
    const char *path = path_join(arena, ws->root, ".bazelrc");
    struct bytes text = {"", 0};
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (exists && !read_file(arena, path, SIZE_LIMIT, &text))
        return workspace_fail(ws, path);
    const char *ending = strstr(text.data, "\r\n") ? "\r\n" : "\n";
    const char *breaks = breaks_after(arena, text.data, ending);
    const char *addition = arena_format(arena, "%s%s%s", breaks, IMPORT_LINE, ending);
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    bool written = fd >= 0 && write_all(fd, addition, strlen(addition));
    if (!written)
        workspace_fail(ws, path);
    if (!written && fd >= 0 && (exists ? ftruncate(fd, (off_t)text.size) : unlink(path)) != 0)
        ws->problem = arena_concat(arena, ws->problem, "; check its last line");
    close_fd(&fd);
    if (written)
        ws->record.import = (struct import_edit){true, !exists, strlen(breaks)};
    return written;
}

/* Takes it out, with what the record says came along. */
static bool import_remove(struct workspace *ws, bool *removed) {
    const struct import_edit *edit = &ws->record.import;
    const char *path = path_join(ws->arena, ws->root, ".bazelrc");
    struct bytes text;
    size_t start, end;
    *removed = false;
    if (!read_file(ws->arena, path, SIZE_LIMIT, &text))
        return errno == ENOENT || workspace_fail(ws, path);
    if (!find_line(ws->arena, text, &start, &end))
        return true;
    *removed = true;
    size_t rest = text.size - end;
    if (!start && !rest && edit->created_file)
        return unlink(path) == 0 || workspace_fail(ws, path);
    /* Lines that were added since need those breaks. */
    for (uint64_t i = 0; !rest && i < edit->added_breaks; i++)
        start -= start && strchr("\r\n", text.data[start - 1]);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool written = fd >= 0 && lseek(fd, (off_t)start, SEEK_SET) >= 0 &&
                   write_all(fd, text.data + end, rest) &&
                   ftruncate(fd, (off_t)(start + rest)) == 0;
    close_fd(&fd);
    return written || workspace_fail(ws, path);
}

static void describe(const struct workspace *ws, const struct setup *setup) {
    const struct settings *settings = &setup->in_force.settings;
    struct strvec untracked = toolchain_secret_files(ws, settings);
    tell(ws, "Wrote %s, which git ignores:", ws->folder);
    if (ws->record.uses_hook)
        tell(ws, "  bazelrc has Bazel's server load " HOOK_LIBRARY ", to hand compilers to ccshim");
    else
        tell(ws, "  %s%s runs %s through ccshim", ws->record.toolchain, setup->compiler,
             setup->compiler);
    tell(ws, "  in-force.conf has the settings in force, with %zu rule%s of yours",
         setup->in_force.rules.count, setup->in_force.rules.count == 1 ? "" : "s");
    for (size_t i = 0; i < setup->writable.count; i++)
        tell(ws, "  compiles write to %s", setup->writable.items[i]);
    if (setup->shows_tmp)
        tell(ws, "  bazelrc lets actions see /tmp, where something that ccshim needs is");
    if (*settings->of[SETTING_REMOTE].text)
        tell(ws, "  status starts the agent for %s, now and with each build",
             settings->of[SETTING_REMOTE].text);
    if (setup->keeps_status)
        tell(ws, "  status runs your own --workspace_status_command");
    tell(ws, "%s %s: %s", setup->importer ? "The line is already in" : "Added one line to",
         setup->importer ? setup->importer : path_join(ws->arena, ws->root, ".bazelrc"),
         IMPORT_LINE);
    tell(ws, "`ccshim bazel-init --undo` takes all of this back.");
    (void)fflush(stdout);
    say_all(ws->arena, "note: ", setup->notes);
    for (size_t i = 0; i < untracked.count; i++)
        say(ws->arena,
            "note: %s holds a secret, so it is no input of Bazel's; after editing a rule there, "
            "run bazel-init, or the next build fails",
            untracked.items[i]);
    if (!setup->tracks_settings)
        say(ws->arena,
            "note: %s, so no settings file is an input; after editing a rule, run bazel-init, or "
            "the next build fails",
            ws->record.keeps_keys ? "Bazel's keys are kept"
                                  : "an rc file may have Bazel use a remote");
    else if (setup->shares_disk_cache)
        say(ws->arena,
            "note: ccshim adds to Bazel's keys, so actions miss what --disk_cache has from builds "
            "without ccshim; `ccshim bazel-init --keep-keys` avoids that");
}

struct request {
    const char *start;
    bool undoes, skips_check, wants_wrappers, keeps_keys;
};

static void report_check(struct workspace *ws, struct strvec environment) {
    struct check_report check = check_run(ws, environment);
    if (check.verdict == CHECK_PASSED)
        tell(ws, "Checked: %s.", check.finding);
    else
        tell(ws, "%s: %s; %s.", check.verdict == CHECK_FAILED ? "NOT WORKING" : "Not checked",
             check.finding, check.remedy);
}

static bool write_folder(const struct cli *cli, struct workspace *ws, struct request request,
                         struct setup *setup, struct own_backup *backup) {
    const char *cwd = cli->call->step.cwd ? cli->call->step.cwd : ws->root;
    ws->record.program = path_tidy(ws->arena, cwd, cli->call->self);
    if (!workspace_write(ws, ".gitignore", bytes_of(ignore_all), 0666) ||
        !in_force_capture(ws, cwd, backup))
        return false;
    in_force_load(ws, &setup->in_force);
    struct strvec problems = setup->in_force.settings.problems;
    if (problems.count) {
        say_all(ws->arena, "", (struct strvec){problems.items, problems.count - 1});
        ws->problem = problems.items[problems.count - 1];
        return false;
    }
    ws->record.uses_hook =
        !request.wants_wrappers && !xcode_is_installed(ws->arena) && hook_can_load(ws);
    if (request.keeps_keys && !ws->record.uses_hook) {
        ws->problem =
            "--keep-keys needs the hook, since the path of a wrapper script is in Bazel's keys";
        return false;
    }
    ws->record.keeps_keys = ws->record.uses_hook && (ws->record.keeps_keys || request.keeps_keys);
    return setup_update(ws, NULL, setup) && setup_tidy(ws);
}

static int set_up(const struct cli *cli, struct workspace *ws, struct request request) {
    struct strvec environment = strvec_of(ws->arena, (const char *const *)environ);
    struct setup setup;
    struct own_backup backup = {0};
    bool emptied;
    enum folder_state state = examine_folder(ws);
    if (state == FOLDER_FOREIGN) {
        say(ws->arena, "%s is in the way, and bazel-init did not make it; move it elsewhere",
            ws->folder);
        return 1;
    }
    if (!cli->call->self) {
        say(ws->arena, "cannot tell where this program is; call it by its full path");
        return 1;
    }
    if (!write_folder(cli, ws, request, &setup, &backup) || (!setup.importer && !import_add(ws)) ||
        !workspace_save_record(ws)) {
        fail(ws);
        if (state == FOLDER_ABSENT)
            setup_remove(ws, &emptied);
        else
            in_force_revert(ws, &backup);
        return 1;
    }
    if (backup.saved_as)
        tell(ws, "Kept your edited ccshim.conf as %s", workspace_file(ws, backup.saved_as));
    describe(ws, &setup);
    setup_start_agent(ws, &setup);
    /* The build that checks needs the lock. */
    workspace_unlock(ws);
    if (request.skips_check)
        tell(ws, "Not checked: `ccshim doctor` tries whether a compile goes through ccshim.");
    else
        report_check(ws, environment);
    return 0;
}

static int undo(struct workspace *ws) {
    const char *bazelrc = path_join(ws->arena, ws->root, ".bazelrc");
    bool is_ours = examine_folder(ws) == FOLDER_OURS, removed = false, emptied;
    /* A line that came with the checkout is the team's. */
    bool keeps_line = *ws->record.program && !ws->record.import.added_line;
    if (!keeps_line && !import_remove(ws, &removed))
        return fail(ws);
    if (removed)
        tell(ws, "Removed the import line from %s", bazelrc);
    if (keeps_line)
        tell(ws, "Left %s alone, since the import line was there before", bazelrc);
    if (is_ours && !setup_remove(ws, &emptied))
        return fail(ws);
    if (is_ours)
        tell(ws, emptied ? "Removed %s" : "Removed all but your own files from %s", ws->folder);
    else if (!removed)
        tell(ws, "Nothing to undo in %s", ws->root);
    return 0;
}

int cli_bazel_init(const struct cli *cli, struct strvec arguments) {
    const char *const *words = arguments.items;
    struct request request = {0};
    struct workspace ws;
    if ((arguments.count == 3 || arguments.count == 4) && !strcmp(words[0], "--for-action"))
        return callback_for_action(cli->arena, words[1], words[2],
                                   arguments.count == 4 ? words[3] : NULL);
    if (arguments.count == 3 && !strcmp(words[0], "--for-probe"))
        return callback_for_probe(cli->arena, words[1], words[2]);
    if (arguments.count == 2 && !strcmp(words[0], "--for-build"))
        return callback_for_build(cli->arena, words[1]);
    for (size_t i = 0; i < arguments.count; i++) {
        if (!strcmp(words[i], "--undo")) {
            request.undoes = true;
        } else if (!strcmp(words[i], "--no-check")) {
            request.skips_check = true;
        } else if (!strcmp(words[i], "--wrappers")) {
            request.wants_wrappers = true;
        } else if (!strcmp(words[i], "--keep-keys")) {
            request.keeps_keys = true;
        } else if (*words[i] == '-' || request.start) {
            say(cli->arena,
                "unexpected argument %s; usage: ccshim bazel-init [--undo] [--no-check] "
                "[--wrappers] [--keep-keys] [DIR]",
                words[i]);
            return 2;
        } else {
            request.start = words[i];
        }
    }
    if (!workspace_find(cli->arena, request.start ? request.start : ".", &ws))
        return fail(&ws);
    return request.undoes ? undo(&ws) : set_up(cli, &ws, request);
}
