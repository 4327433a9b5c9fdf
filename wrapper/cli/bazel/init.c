/* `ccshim bazel-init`, and the calls that its scripts make back to it. */
#include "wrapper/cli/bazel/init.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/cli/bazel/borrow.h"
#include "wrapper/cli/bazel/child.h"
#include "wrapper/cli/bazel/compilers.h"
#include "wrapper/cli/bazel/import.h"
#include "wrapper/cli/bazel/scripts.h"
#include "wrapper/cli/bazel/setup.h"
#include "wrapper/cli/bazel/stale.h"
#include "wrapper/cli/bazel/toolchain.h"
#include "wrapper/print/message.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Also the sign that the folder is ours. */
static const char ignore_all[] = "# Written by `ccshim bazel-init`: all of this is for one user.\n"
                                 "*\n";

#define tell(site, ...) puts(printable((site)->arena, arena_format((site)->arena, __VA_ARGS__)))

static int fail(const struct site *site) {
    say(site->arena, "%s", site->problem);
    return 1;
}

static void say_all(struct arena *arena, const char *prefix, struct strvec lines) {
    for (size_t i = 0; i < lines.count; i++)
        say(arena, "%s%s", prefix, lines.items[i]);
}

enum folder_state { FOLDER_ABSENT, FOLDER_OURS, FOLDER_FOREIGN };

static enum folder_state examine_folder(struct site *site) {
    struct stat status;
    struct bytes text;
    if (lstat(site->folder, &status) != 0)
        return FOLDER_ABSENT;
    bool is_ours =
        S_ISDIR(status.st_mode) &&
        read_file(site->arena, site_file(site, ".gitignore"), sizeof ignore_all, &text) &&
        !strcmp(text.data, ignore_all);
    if (is_ours) {
        site_lock(site);
        site_load_record(site);
    }
    return is_ours ? FOLDER_OURS : FOLDER_FOREIGN;
}

static void describe(const struct site *site, const struct setup *setup) {
    const struct settings *settings = &setup->in_force.settings;
    struct strvec unwatched = toolchain_secret_files(site, settings);
    tell(site, "Wrote %s, which git ignores:", site->folder);
    tell(site, "  %s%s runs %s through ccshim", site->record.toolchain, setup->compiler,
         setup->compiler);
    tell(site, "  ccshim.conf has the settings in force, with %zu rule%s of yours",
         setup->in_force.rules.count, setup->in_force.rules.count == 1 ? "" : "s");
    for (size_t i = 0; i < setup->writable.count; i++)
        tell(site, "  bazelrc lets actions write to %s", setup->writable.items[i]);
    if (setup->shows_tmp)
        tell(site, "  bazelrc lets actions see /tmp, where something that ccshim needs is");
    if (*settings->of[SETTING_REMOTE].text)
        tell(site, "  status starts the agent for %s, now and with each build",
             settings->of[SETTING_REMOTE].text);
    if (setup->keeps_status)
        tell(site, "  status runs your own --workspace_status_command");
    tell(site, "%s %s: %s", setup->importer ? "The line is already in" : "Added one line to",
         setup->importer ? setup->importer : path_join(site->arena, site->workspace, ".bazelrc"),
         IMPORT_LINE);
    tell(site, "`bazel build` now goes through ccshim; `ccshim bazel-init --undo` ends that.");
    (void)fflush(stdout);
    say_all(site->arena, "note: ", setup->notes);
    for (size_t i = 0; i < unwatched.count; i++)
        say(site->arena,
            "note: %s holds a secret, so it is no input of Bazel's; after editing a rule there, "
            "run bazel-init, or the next build fails",
            unwatched.items[i]);
    if (!setup->watches_settings)
        say(site->arena,
            "note: an rc file may have Bazel upload its inputs, so no settings file is "
            "one; after editing a rule, run bazel-init, or the next build fails");
}

static bool write_folder(const struct cli *cli, struct site *site, struct setup *setup,
                         struct own_backup *backup) {
    const char *cwd = cli->call->step.cwd ? cli->call->step.cwd : site->workspace;
    site->record.program = path_tidy(site->arena, cwd, cli->call->self);
    if (!site_write(site, ".gitignore", bytes_of(ignore_all), 0666) ||
        !in_force_capture(site, cwd, backup))
        return false;
    in_force_load(site, &setup->in_force);
    struct strvec problems = setup->in_force.settings.problems;
    if (problems.count) {
        say_all(site->arena, "", (struct strvec){problems.items, problems.count - 1});
        site->problem = problems.items[problems.count - 1];
        return false;
    }
    return setup_update(site, NULL, setup) && site_remove(site, STALE_FILE, "");
}

/* With the very settings that actions have, since they name its socket. */
static void start_agent(const struct site *site, const struct setup *setup) {
    if (!*setup->in_force.settings.of[SETTING_REMOTE].text)
        return;
    in_force_use(site->arena, site_file(site, "in-force.conf"));
    child_run((const char *[]){site->record.program, "agent", "start", NULL});
}

static int set_up(const struct cli *cli, struct site *site) {
    struct setup setup;
    struct own_backup backup = {0};
    bool emptied;
    enum folder_state state = examine_folder(site);
    if (state == FOLDER_FOREIGN) {
        say(site->arena, "%s is in the way, and bazel-init did not make it; move it elsewhere",
            site->folder);
        return 1;
    }
    if (!cli->call->self) {
        say(site->arena, "cannot tell where this program is; call it by its full path");
        return 1;
    }
    if (!write_folder(cli, site, &setup, &backup) || (!setup.importer && !import_add(site)) ||
        !site_save_record(site)) {
        fail(site);
        if (state == FOLDER_ABSENT)
            setup_remove(site, &emptied);
        else
            in_force_revert(site, &backup);
        return 1;
    }
    if (backup.saved_as)
        tell(site, "Kept your edited ccshim.conf as %s", site_file(site, backup.saved_as));
    describe(site, &setup);
    start_agent(site, &setup);
    return 0;
}

static int undo(struct site *site) {
    const char *bazelrc = path_join(site->arena, site->workspace, ".bazelrc");
    bool is_ours = examine_folder(site) == FOLDER_OURS, removed = false, emptied;
    /* A line that came with the checkout is the team's. */
    bool keeps_line = *site->record.program && !site->record.import.added_line;
    if (!keeps_line && !import_remove(site, &removed))
        return fail(site);
    if (removed)
        tell(site, "Removed the import line from %s", bazelrc);
    if (keeps_line)
        tell(site, "Left %s alone, since the import line was there before", bazelrc);
    if (is_ours && !setup_remove(site, &emptied))
        return fail(site);
    if (is_ours)
        tell(site, emptied ? "Removed %s" : "Removed all but your own files from %s", site->folder);
    else if (!removed)
        tell(site, "Nothing to undo in %s", site->workspace);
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
    struct site site = {.arena = arena, .workspace = path_parent(arena, folder), .folder = folder};
    const char *cc = variable_or_empty(arena, "CC");
    struct in_force in_force;
    struct bytes present;
    if (!site_load_record(&site))
        return fail(&site);
    in_force_load(&site, &in_force);
    say_all(arena, "", in_force.settings.problems);
    const char *stale = compiler ? stale_action(&site, &in_force, toolchain, compiler, cc) : NULL;
    if (stale) {
        say(arena, "%s", stale);
        return EXIT_STALE;
    }
    struct bytes text = in_force_render(&site, &in_force, toolchain);
    if (read_file(arena, site_file(&site, "in-force.conf"), text.size, &present) &&
        present.size == text.size && !memcmp(present.data, text.data, text.size))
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
    struct site site;
    struct setup setup;
    if (!workspace || !site_find(arena, workspace, &site) || !strcmp(site.folder, folder))
        return 0;
    site_lock(&site);
    const char *in_use = borrow_folder_in_use(&site);
    bool is_mended = in_use && !strcmp(in_use, site.folder);
    if (!site_load_record(&site))
        return fail(&site);
    /* Otherwise the status command has come first, and has judged this build. */
    if (!is_mended &&
        (!setup_update(&site, folder, &setup) ||
         (setup.change && !stale_mark(&site, stale_after_mending(arena, setup.change)))))
        return fail(&site);
    if (borrow_redirect(&site, repository))
        return 0;
    stale_mark(&site, site.problem);
    return fail(&site);
}

/* NULL if the build's environment asks for no other compiler than it got. */
static const char *check_variables(struct site *site, const struct setup *setup, const char *cc,
                                   const char *setting) {
    const char *problem;
    if (*setting) {
        const char *path = compilers_resolve(site, &setup->in_force.settings, setting, &problem);
        if (!path || !compilers_are_same(path, setup->compiler))
            return stale_variable(site->arena, "CCSHIM_CC", setting, setup->compiler);
    }
    return *cc && !setup_agrees_with(site, setup, cc)
               ? stale_variable(site->arena, "CC", cc, setup->compiler)
               : NULL;
}

/* Runs outside the sandbox, beside the build's first actions. */
static int for_build(struct arena *arena, const char *workspace) {
    const char *cc = variable_or_empty(arena, "CC"), *stale;
    const char *setting = variable_or_empty(arena, "CCSHIM_CC");
    struct site site;
    struct setup setup;
    if (!site_find(arena, workspace, &site))
        return fail(&site);
    site_lock(&site);
    if (!site_load_record(&site))
        return fail(&site);
    const char *lender = borrow_folder_in_use(&site);
    bool borrows = lender && strcmp(lender, site.folder) != 0 && borrow_awaits_probe(&site, lender);
    if (setup_update(&site, borrows ? lender : site.folder, &setup)) {
        start_agent(&site, &setup);
        stale = check_variables(&site, &setup, cc, setting);
        stale = stale || !setup.change ? stale : stale_after_mending(arena, setup.change);
    } else if (setup.change || !setup.compiler) {
        stale = arena_concat(arena, site.problem, "; then run `ccshim bazel-init`");
    } else {
        return fail(&site);
    }
    if (stale && setup.change)
        say_all(arena, "note: ", setup.notes);
    if (!stale || stale_mark(&site, stale))
        return 0;
    say(arena, "%s", stale);
    return EXIT_STALE;
}

int cli_bazel_init(const struct cli *cli, struct strvec arguments) {
    const char *const *words = arguments.items, *start = NULL;
    bool undoes = false;
    struct site site;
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
    if (!site_find(cli->arena, start ? start : ".", &site))
        return fail(&site);
    return undoes ? undo(&site) : set_up(cli, &site);
}
