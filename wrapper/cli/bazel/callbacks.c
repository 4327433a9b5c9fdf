#include "wrapper/cli/bazel/callbacks.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/cli/bazel/borrow.h"
#include "wrapper/cli/bazel/compilers.h"
#include "wrapper/cli/bazel/hook.h"
#include "wrapper/cli/bazel/scripts.h"
#include "wrapper/cli/bazel/setup.h"
#include "wrapper/cli/bazel/stale.h"
#include "wrapper/print/message.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int fail(const struct workspace *ws) {
    say(ws->arena, "%s", ws->problem);
    return 1;
}

/* When the settings cannot be loaded, a build goes on only if those in in-force.conf will do. */
static int fail_unless_current(const struct workspace *ws) {
    say(ws->arena, "%s", ws->problem);
    return in_force_is_current(ws) ? 1 : EXIT_STALE;
}

static void say_all(struct arena *arena, const char *prefix, struct strvec lines) {
    for (size_t i = 0; i < lines.count; i++)
        say(arena, "%s%s", prefix, lines.items[i]);
}

static const char *variable_or_empty(struct arena *arena, const char *name) {
    const char *value = getenv(name);
    return ini_trim(arena, value ? value : "");
}

int callback_for_action(struct arena *arena, const char *folder, const char *toolchain,
                        const char *compiler) {
    struct workspace ws = {.arena = arena, .root = path_parent(arena, folder), .folder = folder};
    const char *cc = variable_or_empty(arena, "CC");
    struct in_force in_force;
    if (!workspace_load_record(&ws))
        return fail_unless_current(&ws);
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
    ws.problem = "cannot write a temporary file with your latest settings; run `ccshim bazel-init`";
    return fail_unless_current(&ws);
}

int callback_for_probe(struct arena *arena, const char *folder, const char *repository) {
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
        const char *used = setup->compiler ? setup->compiler : "no compiler";
        const char *path = compilers_resolve(ws, &setup->in_force.settings, setting, &problem);
        if (!path || !same_file_at(path, used))
            return stale_variable(ws->arena, "CCSHIM_CC", setting, used);
    }
    return *cc && !setup_agrees_with(ws, setup, cc)
               ? stale_variable(ws->arena, "CC", cc, setup->compiler)
               : NULL;
}

int callback_for_build(struct arena *arena, const char *workspace) {
    const char *cc = variable_or_empty(arena, "CC"), *stale;
    const char *setting = variable_or_empty(arena, "CCSHIM_CC");
    struct workspace ws;
    struct setup setup;
    if (!workspace_find(arena, workspace, &ws))
        return fail(&ws);
    workspace_lock(&ws);
    if (!workspace_load_record(&ws))
        return fail_unless_current(&ws);
    const char *lender = ws.record.uses_hook ? NULL : borrow_folder_in_use(&ws);
    bool borrows = lender && strcmp(lender, ws.folder) != 0 && borrow_awaits_probe(&ws, lender);
    if (setup_update(&ws, borrows ? lender : ws.folder, &setup)) {
        if (ws.record.uses_hook)
            hook_note_build(&ws, &setup);
        setup_start_agent(&ws, &setup);
        stale = check_variables(&ws, &setup, cc, setting);
        stale = stale || !setup.change ? stale : stale_after_repair(arena, setup.change);
    } else if (setup.change || setup.lacks_compiler) {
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
