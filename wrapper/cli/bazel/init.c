/* `ccshim bazel-init`, and the calls that its scripts make back to it. */
#include "wrapper/cli/bazel/init.h"

#include "cache/util/child.h"
#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/cli/bazel/borrow.h"
#include "wrapper/cli/bazel/compilers.h"
#include "wrapper/cli/bazel/scripts.h"
#include "wrapper/cli/bazel/setup.h"
#include "wrapper/cli/bazel/stale.h"
#include "wrapper/cli/bazel/toolchain.h"
#include "wrapper/print/message.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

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
    tell(ws, "  %s%s runs %s through ccshim", ws->record.toolchain, setup->compiler,
         setup->compiler);
    tell(ws, "  ccshim.conf has the settings in force, with %zu rule%s of yours",
         setup->in_force.rules.count, setup->in_force.rules.count == 1 ? "" : "s");
    for (size_t i = 0; i < setup->writable.count; i++)
        tell(ws, "  bazelrc lets actions write to %s", setup->writable.items[i]);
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
    tell(ws, "`bazel build` now goes through ccshim; `ccshim bazel-init --undo` ends that.");
    (void)fflush(stdout);
    say_all(ws->arena, "note: ", setup->notes);
    for (size_t i = 0; i < untracked.count; i++)
        say(ws->arena,
            "note: %s holds a secret, so it is no input of Bazel's; after editing a rule there, "
            "run bazel-init, or the next build fails",
            untracked.items[i]);
    if (!setup->tracks_settings)
        say(ws->arena, "note: an rc file may have Bazel upload its inputs, so no settings file is "
                       "one; after editing a rule, run bazel-init, or the next build fails");
}

static bool write_folder(const struct cli *cli, struct workspace *ws, struct setup *setup,
                         struct own_backup *backup) {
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
    return setup_update(ws, NULL, setup) && workspace_remove(ws, STALE_FILE, "");
}

/* With the very settings that actions have, since they name its socket. */
static void start_agent(const struct workspace *ws, const struct setup *setup) {
    if (!*setup->in_force.settings.of[SETTING_REMOTE].text)
        return;
    in_force_use(ws->arena, workspace_file(ws, "in-force.conf"));
    const char *argv[] = {ws->record.program, "agent", "start", NULL};
    child_run(&(struct child){argv, .cwd = "/"}, &(struct buffer){.arena = ws->arena});
}

static int set_up(const struct cli *cli, struct workspace *ws) {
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
    if (!write_folder(cli, ws, &setup, &backup) || (!setup.importer && !import_add(ws)) ||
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
    start_agent(ws, &setup);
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

static const char *variable_or_empty(struct arena *arena, const char *name) {
    const char *value = getenv(name);
    return ini_trim(arena, value ? value : "");
}

/* Prints the name of a temporary settings file, if in-force.conf is out of date. `compiler` is NULL
 * for a wrapper from before they could be told to fail. */
static int for_action(struct arena *arena, const char *folder, const char *toolchain,
                      const char *compiler) {
    struct workspace ws = {.arena = arena, .root = path_parent(arena, folder), .folder = folder};
    const char *cc = variable_or_empty(arena, "CC");
    struct in_force in_force;
    if (!workspace_load_record(&ws))
        return fail(&ws);
    in_force_load(&ws, &in_force);
    say_all(arena, "", in_force.settings.problems);
    const char *stale = compiler ? stale_action(&ws, &in_force, toolchain, compiler, cc) : NULL;
    if (stale) {
        say(arena, "%s", stale);
        return EXIT_STALE;
    }
    struct bytes text = in_force_render(&ws, &in_force, toolchain);
    if (file_holds(arena, workspace_file(&ws, "in-force.conf"), text))
        return 0;
    const char *const folders[] = {temporary_directory(), "/tmp", "/dev/shm"}, *path = "";
    for (size_t i = 0; i < COUNT(folders); i++) {
        int fd = create_unique(arena, path_join(arena, folders[i], "ccshim-conf-"), 0600, &path);
        bool written = fd >= 0 && write_all(fd, text.data, text.size);
        if (fd >= 0 && !written)
            unlink(path);
        close_fd(&fd);
        if (written)
            return puts(path) < 0;
    }
    say(arena, "cannot write a temporary file, so your latest settings do not apply");
    return 1;
}

/* Runs before any action, when Bazel probes a wrapper of `folder`. */
static int for_probe(struct arena *arena, const char *folder, const char *repository) {
    const char *workspace = borrow_workspace_of(arena, repository);
    struct workspace ws;
    struct setup setup;
    if (!workspace || !workspace_find(arena, workspace, &ws) || !strcmp(ws.folder, folder))
        return 0;
    workspace_lock(&ws);
    const char *in_use = borrow_folder_in_use(&ws);
    bool is_repaired = in_use && !strcmp(in_use, ws.folder);
    if (!workspace_load_record(&ws))
        return fail(&ws);
    /* Otherwise the status command has come first, and has judged this build. */
    if (!is_repaired &&
        (!setup_update(&ws, folder, &setup) ||
         (setup.change && !stale_mark(&ws, stale_after_repair(arena, setup.change)))))
        return fail(&ws);
    if (borrow_redirect(&ws, repository))
        return 0;
    stale_mark(&ws, ws.problem);
    return fail(&ws);
}

/* NULL if the build's environment asks for no other compiler than it got. */
static const char *check_variables(struct workspace *ws, const struct setup *setup, const char *cc,
                                   const char *setting) {
    const char *problem;
    if (*setting) {
        const char *path = compilers_resolve(ws, &setup->in_force.settings, setting, &problem);
        if (!path || !same_file_at(path, setup->compiler))
            return stale_variable(ws->arena, "CCSHIM_CC", setting, setup->compiler);
    }
    return *cc && !setup_agrees_with(ws, setup, cc)
               ? stale_variable(ws->arena, "CC", cc, setup->compiler)
               : NULL;
}

/* Runs outside the sandbox, beside the build's first actions. */
static int for_build(struct arena *arena, const char *workspace) {
    const char *cc = variable_or_empty(arena, "CC"), *stale;
    const char *setting = variable_or_empty(arena, "CCSHIM_CC");
    struct workspace ws;
    struct setup setup;
    if (!workspace_find(arena, workspace, &ws))
        return fail(&ws);
    workspace_lock(&ws);
    if (!workspace_load_record(&ws))
        return fail(&ws);
    const char *lender = borrow_folder_in_use(&ws);
    bool borrows = lender && strcmp(lender, ws.folder) != 0 && borrow_awaits_probe(&ws, lender);
    if (setup_update(&ws, borrows ? lender : ws.folder, &setup)) {
        start_agent(&ws, &setup);
        stale = check_variables(&ws, &setup, cc, setting);
        stale = stale || !setup.change ? stale : stale_after_repair(arena, setup.change);
    } else if (setup.change || !setup.compiler) {
        stale = arena_concat(arena, ws.problem, "; then run `ccshim bazel-init`");
    } else {
        return fail(&ws);
    }
    if (stale && setup.change)
        say_all(arena, "note: ", setup.notes);
    if (!stale || stale_mark(&ws, stale))
        return 0;
    say(arena, "%s", stale);
    return EXIT_STALE;
}

int cli_bazel_init(const struct cli *cli, struct strvec arguments) {
    const char *const *words = arguments.items, *start = NULL;
    bool undoes = false;
    struct workspace ws;
    if ((arguments.count == 3 || arguments.count == 4) && !strcmp(words[0], "--for-action"))
        return for_action(cli->arena, words[1], words[2], arguments.count == 4 ? words[3] : NULL);
    if (arguments.count == 3 && !strcmp(words[0], "--for-probe"))
        return for_probe(cli->arena, words[1], words[2]);
    if (arguments.count == 2 && !strcmp(words[0], "--for-build"))
        return for_build(cli->arena, words[1]);
    for (size_t i = 0; i < arguments.count; i++) {
        if (!strcmp(words[i], "--undo")) {
            undoes = true;
        } else if (*words[i] == '-' || start) {
            say(cli->arena, "unexpected argument %s; usage: ccshim bazel-init [--undo] [DIR]",
                words[i]);
            return 2;
        } else {
            start = words[i];
        }
    }
    if (!workspace_find(cli->arena, start ? start : ".", &ws))
        return fail(&ws);
    return undoes ? undo(&ws) : set_up(cli, &ws);
}
