#include "wrapper/cli/bazel/setup.h"

#include "cache/store/folder.h"
#include "cache/util/child.h"
#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/cli/bazel/compilers.h"
#include "wrapper/cli/bazel/hook.h"
#include "wrapper/cli/bazel/scripts.h"
#include "wrapper/cli/bazel/stale.h"
#include "wrapper/cli/bazel/toolchain.h"
#include "wrapper/cli/bazel/update.h"
#include "wrapper/cli/common/format.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

bool update_is_hidden(const struct workspace *ws, const char *path) {
    char real[PATH_MAX];
    if (!realpath(path, real))
        return path_below(path, "/tmp") && !path_below(path, ws->root) &&
               !(has_suffix(path, "/.ccshim.conf") &&
                 path_below(ws->root, path_parent(ws->arena, path)));
    return (path_below(path, "/tmp") && !path_below(path, ws->root)) ||
           (path_below(real, "/tmp") && !path_below(real, ws->root));
}

static bool needs_tmp(const struct update *update) {
    const struct workspace *ws = update->ws;
    struct strvec paths = in_force_sources(ws);
    strvec_push(ws->arena, &paths, ws->record.program);
    strvec_extend(ws->arena, &paths, update->distinct);
    strvec_extend(ws->arena, &paths, update->setup->writable);
    strvec_extend(ws->arena, &paths, compilers_of_rules(ws, &update->setup->in_force));
    for (size_t i = 0; i < paths.count; i++)
        if (update_is_hidden(ws, paths.items[i]))
            return true;
    return false;
}

bool update_settings(struct update *update) {
    struct workspace *ws = update->ws;
    struct arena *arena = ws->arena;
    struct setup *setup = update->setup;
    const struct setting *of = setup->in_force.settings.of;
    const char *dir = of[SETTING_DIR].text;
    struct folder cache = folder_at(arena, dir, of[SETTING_MAX_SIZE].number);
    if (!folder_prepare(&cache))
        strvec_push(arena, &setup->notes,
                    *dir ? arena_format(arena, "%s cannot be written, so nothing is stored", dir)
                         : "there is no cache folder: set CCSHIM_DIR, XDG_CACHE_HOME or HOME");
    setup->writable = in_force_writable(arena, &setup->in_force);
    setup->shows_tmp = needs_tmp(update);
    return in_force_save(ws, &setup->in_force);
}

static bool write_users_status(const struct update *update) {
    return workspace_write(update->ws, "users-status",
                           script_for_users_status(update->ws->arena, &update->choices), 0666);
}

static void add_common_options(struct update *update, struct buffer *rc) {
    struct arena *arena = rc->arena;
    buffer_add_text(rc, UPDATE_HEADING);
    for (size_t i = 0; i < update->choices.count; i++) {
        const struct rc_section *section = &update->choices.sections[i];
        update->setup->keeps_status |= section->of[RC_STATUS] != NULL;
        if (!i || section->of[RC_STATUS])
            rc_add_option(rc, section->name, "--workspace_status_command=",
                          arena_concat(arena, ".ccshim/status ", shell_word(arena, section->name)));
    }
    /* A tracked file can gain a secret at any time, and only remote execution uploads inputs. */
    if (update->setup->tracks_settings)
        rc_add_option(rc, "build", UPDATE_KEEP_LOCAL, "");
}

bool setup_update(struct workspace *ws, const char *in_use, struct setup *setup) {
    *setup = (struct setup){0};
    in_force_load(ws, &setup->in_force);
    struct update update = {.ws = ws, .setup = setup, .choices = rc_read(ws)};
    struct buffer rc = {.arena = ws->arena};
    bool uses_hook = ws->record.uses_hook;
    setup->notes = update.choices.notes;
    setup->importer = update.choices.importer;
    setup->tracks_settings =
        !update.choices.may_run_remotely &&
        !(uses_hook && (update.choices.has_remote_cache || ws->record.keeps_keys));
    setup->shares_disk_cache = uses_hook && update.choices.has_disk_cache;
    /* First, since it is what fails a build that cannot be repaired. */
    if (in_use && !write_users_status(&update))
        return false;
    setup->lacks_compiler = !choice_make(&update);
    if (setup->lacks_compiler)
        return false;
    const char *previous = ws->record.toolchain;
    update.untracked = setup->tracks_settings
                           ? toolchain_secret_files(ws, &setup->in_force.settings)
                           : in_force_sources(ws);
    add_common_options(&update, &rc);
    return (uses_hook ? hook_update : wrappers_update)(&update, in_use, &rc) &&
           workspace_write(ws, "BUILD", bytes_of("# Keeps the workspace's globs out of here.\n"),
                           0666) &&
           write_users_status(&update) &&
           workspace_write(ws, "status", script_for_status(ws), 0777) &&
           /* Bazel passes over a file that it cannot read. So a user who cannot read the rules
            * gets none of the options that put them in the keys. */
           workspace_write(ws, "bazelrc", buffer_bytes(&rc), 0600) && workspace_save_record(ws) &&
           toolchain_stop_tracking(ws, previous, update.untracked);
}

/* With the very settings that actions have, since they name its socket. */
void setup_start_agent(const struct workspace *ws, const struct setup *setup) {
    if (!*setup->in_force.settings.of[SETTING_REMOTE].text)
        return;
    in_force_use(ws->arena, workspace_file(ws, "in-force.conf"));
    const char *argv[] = {ws->record.program, "agent", "start", NULL};
    child_run(&(struct child){argv, .cwd = "/"}, &(struct buffer){.arena = ws->arena});
}

#define OF_WRAPPERS "toolchain.bazelrc cache.bazelrc log.bazelrc spare.bazelrc"

bool setup_tidy(struct workspace *ws) {
    return workspace_remove(ws, STALE_FILE " " HOOK_TRANSIENT_FILES, "") &&
           workspace_remove(ws, ws->record.uses_hook ? OF_WRAPPERS : HOOK_FILES, "");
}

bool setup_remove(struct workspace *ws, bool *emptied) {
    static const char ours[] =
        "bazelrc status users-status toolchain-* in-force.conf unfinished-* ccshim.conf record "
        "sources BUILD check " STALE_FILE " " OF_WRAPPERS " " HOOK_FILES " " HOOK_TRANSIENT_FILES;
    struct strvec left;
    if (!workspace_remove(ws, ours, in_force_is_edited(ws) ? "ccshim.conf" : "") ||
        !workspace_list(ws, "*", ". .. .gitignore", &left))
        return false;
    *emptied = !left.count;
    return left.count || (workspace_remove(ws, ".gitignore", "") &&
                          (rmdir(ws->folder) == 0 || workspace_fail(ws, ws->folder)));
}
