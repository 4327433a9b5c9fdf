#include "wrapper/cli/bazel/setup.h"

#include "cache/store/folder.h"
#include "cache/util/digest.h"
#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/cli/bazel/compilers.h"
#include "wrapper/cli/bazel/scripts.h"
#include "wrapper/cli/bazel/stale.h"
#include "wrapper/cli/bazel/toolchain.h"
#include "wrapper/cli/bazel/xcode.h"
#include "wrapper/cli/common/format.h"
#include "wrapper/compiler/program.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static const char heading[] = "# Written by `ccshim bazel-init`. Edits are lost.\n";

struct update {
    struct workspace *ws;
    struct setup *setup;
    struct rc_choices choices;
    const char **compilers; /* For each section: a path, or NULL. */
    struct strvec distinct;
};

/* A variable as Bazel's probes get it, or NULL if unset: --repo_env overrides --action_env. */
static const char *variable_of(const struct rc_choices *choices, const struct rc_section *section,
                               enum rc_value repo, enum rc_value action) {
    const struct rc_section *plain = choices->sections;
    const char *const ranked[] = {section->of[repo], plain->of[repo], section->of[action],
                                  plain->of[action]};
    for (size_t i = 0; i < COUNT(ranked); i++)
        if (ranked[i])
            return ranked[i];
    return NULL;
}

/* The section's own choice. NULL leaves it to the plain build. */
static const char *cc_of(const struct rc_choices *choices, const struct rc_section *section) {
    return section->of[RC_REPO_CC]               ? section->of[RC_REPO_CC]
           : choices->sections[0].of[RC_REPO_CC] ? NULL
                                                 : section->of[RC_ACTION_CC];
}

/* On the PATH that the section gives to Bazel's probes. */
static const char *find_compiler(const struct update *update, const struct rc_section *section,
                                 const char *cc, const char **problem) {
    const char *own = arena_string(update->ws->arena, program_search_path());
    const char *folders = variable_of(&update->choices, section, RC_REPO_PATH, RC_ACTION_PATH);
    if (folders)
        setenv("PATH", folders, 1);
    const char *path =
        compilers_resolve(update->ws, &update->setup->in_force.settings, cc, problem);
    if (folders)
        setenv("PATH", own, 1);
    return path;
}

static bool choose_compilers(struct update *update) {
    struct workspace *ws = update->ws;
    struct setup *setup = update->setup;
    const struct rc_choices *choices = &update->choices;
    const struct setting *setting = &setup->in_force.settings.of[SETTING_CC];
    const char *plain = cc_of(choices, choices->sections), *inherited = getenv("CC"), *problem = "";
    plain = plain ? plain : inherited ? inherited : "";
    setup->compiler =
        setting->origin ? compilers_resolve(ws, &setup->in_force.settings, setting->text, &problem)
                        : find_compiler(update, choices->sections, plain, &problem);
    if (!setup->compiler) {
        ws->problem = arena_concat(ws->arena, "Bazel's compiler: ", problem);
        return false;
    }
    update->compilers = ARENA_NEW(ws->arena, const char *, choices->count);
    for (size_t i = 0; i < choices->count; i++) {
        const struct rc_section *section = &choices->sections[i];
        const char *cc = cc_of(choices, section), *path = NULL;
        if (!i) {
            path = setup->compiler;
        } else if (cc) {
            path = find_compiler(update, section, cc, &problem);
        } else if (!setting->origin && (section->of[RC_REPO_PATH] || section->of[RC_ACTION_PATH])) {
            path = find_compiler(update, section, plain, &problem);
            path = path && strcmp(path, setup->compiler) != 0 ? path : NULL;
        }
        update->compilers[i] = path;
        if (path && !strvec_has(update->distinct, path))
            strvec_push(ws->arena, &update->distinct, path);
    }
    return true;
}

static void add_option(struct buffer *rc, const char *section, const char *option,
                       const char *value) {
    struct arena *arena = rc->arena;
    buffer_format(rc, "%s %s%s\n", rc_word(arena, section), option, rc_word(arena, value));
}

/* Bazel 7 hides /tmp from actions, except for the workspace. */
static bool is_hidden(const struct workspace *ws, const char *path) {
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
        if (is_hidden(ws, paths.items[i]))
            return true;
    return false;
}

static bool is_printable_ascii(const char *text) {
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (*c < ' ' || *c > '~')
            return false;
    return true;
}

static bool allow_writing(struct update *update, struct buffer *rc, const char *folder,
                          const char *name) {
    struct workspace *ws = update->ws;
    struct buffer text = {.arena = ws->arena}, way = {.arena = ws->arena};
    char real[PATH_MAX];
    if (!*folder || !realpath(folder, real) || !strcmp(real, "/"))
        return true;
    if (!is_printable_ascii(real)) {
        strvec_push(ws->arena, &update->setup->notes,
                    arena_format(ws->arena,
                                 "sandboxed actions cannot write to %s, since Bazel may fail on a "
                                 "path that is not printable ASCII; choose another folder",
                                 real));
        return true;
    }
    strvec_push(ws->arena, &update->setup->writable, arena_string(ws->arena, real));
    buffer_add_text(&text, heading);
    add_option(&text, "build", "--sandbox_writable_path=", real);
    buffer_add_text(&way, real);
    for (const char *c = real; *c; c++)
        buffer_add_text(&way, *c == '/' ? "/.." : "");
    buffer_add_text(&way, workspace_file(ws, name));
    add_option(rc, "try-import", "", buffer_text(&way));
    return workspace_write(ws, name, buffer_bytes(&text), 0666);
}

static bool add_sandbox_options(struct update *update, struct buffer *rc) {
    struct arena *arena = update->ws->arena;
    const struct setting *of = update->setup->in_force.settings.of;
    const char *dir = of[SETTING_DIR].text, *log = of[SETTING_LOG].text;
    struct folder cache = folder_at(arena, dir, of[SETTING_MAX_SIZE].number);
    if (!folder_prepare(&cache))
        strvec_push(arena, &update->setup->notes,
                    *dir ? arena_format(arena, "%s cannot be written, so nothing is stored", dir)
                         : "there is no cache folder: set CCSHIM_DIR, XDG_CACHE_HOME or HOME");
    buffer_add_text(rc, "# Each is read only while the folder that its path starts with exists.\n");
    if (!allow_writing(update, rc, dir, "cache.bazelrc") ||
        !allow_writing(update, rc, *log ? path_parent(arena, log) : "", "log.bazelrc"))
        return false;
    update->setup->shows_tmp = needs_tmp(update);
    if (update->setup->shows_tmp)
        add_option(rc, "build", "--sandbox_add_mount_pair=", "/tmp");
    return true;
}

/* How a toolchain.bazelrc begins, for the wrappers of `ws`. */
static struct buffer compiler_options(const struct update *update, const struct workspace *ws) {
    struct buffer rc = {.arena = ws->arena};
    buffer_add_text(&rc, heading);
    for (size_t i = 0; i < update->choices.count; i++) {
        const struct rc_section *section = &update->choices.sections[i];
        /* One that is not installed must still be the one that Bazel looks for. */
        const char *cc = update->compilers[i] ? toolchain_wrapper(ws, update->compilers[i])
                                              : cc_of(&update->choices, section);
        if (cc)
            add_option(&rc, section->name, "--repo_env=CC=", cc);
    }
    buffer_add_char(&rc, '\n');
    return rc;
}

static bool write_options(struct update *update) {
    struct buffer rc = compiler_options(update, update->ws);
    return add_sandbox_options(update, &rc) &&
           workspace_write(update->ws, "toolchain.bazelrc", buffer_bytes(&rc), 0666);
}

/* Call it before anything is written. */
static const char *find_change(const struct update *update, const char *in_use) {
    const struct workspace *ws = update->ws;
    struct arena *arena = ws->arena;
    struct workspace then = {.arena = arena, .folder = in_use};
    struct bytes before;
    const char *start = rc_word(arena, workspace_file(&then, "toolchain-")), *name = NULL;
    if (read_file(arena, workspace_file(&then, "toolchain.bazelrc"), SSIZE_MAX, &before))
        name = strstr(before.data, arena_concat(arena, "=CC=", start));
    if (!name)
        return STALE_MOVED;
    name += strlen("=CC=") + strlen(start) - strlen("toolchain-");
    then.record.toolchain = arena_copy(arena, name, strcspn(name, "/"));
    struct buffer rc = compiler_options(update, &then);
    if (!after_prefix(before.data, buffer_text(&rc)) ||
        toolchain_missed_a_link(&then, update->distinct))
        return "the compiler has changed";
    /* A workspace that borrows wrappers has yet to give Bazel its inputs. */
    return !strcmp(in_use, ws->folder) &&
                   stale_settings(ws, &update->setup->in_force, then.record.toolchain)
               ? "a settings file that is no input of Bazel's has changed"
               : NULL;
}

/* Bazel copies the wrapper's path into a BUILD file with no escapes, each % doubled and other
 * bytes encoded twice. Then a rule matches it. */
static bool survives_bazel(const char *path) {
    return is_printable_ascii(path) && !strpbrk(path, "\"'\\*%") && !strstr(path, "=>");
}

/* Writes wrappers outside the workspace, for its first build after a move. Their folder is named
 * after its content. Returns their rc file, or NULL if there can be none. */
static const char *write_spare(const struct update *update) {
    const struct workspace *ws = update->ws;
    struct arena *arena = ws->arena;
    const char *home = getenv("HOME"), *caches = getenv("XDG_CACHE_HOME");
    if (!caches || *caches != '/')
        caches = home && *home == '/' ? path_join(arena, home, ".cache") : NULL;
    if (!caches || !survives_bazel(caches) || path_below(caches, ws->root) ||
        (is_hidden(ws, caches) && !update->setup->shows_tmp))
        return NULL;
    struct workspace spare = {.arena = arena, .folder = "/", .record = ws->record};
    spare.record.toolchain = "toolchain-spare";
    struct buffer design = compiler_options(update, &spare);
    put_number(&design, update->setup->shows_tmp);
    for (size_t i = 0; i < update->distinct.count; i++) {
        char real[PATH_MAX];
        put_bytes(&design, script_for_compiler(
                               &spare, "", realpath(update->distinct.items[i], real) ? real : ""));
    }
    spare.folder = arena_format(arena, "%s/ccshim-bazel/%.12s/.ccshim", caches,
                                digest_hex(arena, digest_of(buffer_bytes(&design), 0)));
    struct buffer rc = compiler_options(update, &spare);
    if (update->setup->shows_tmp)
        add_option(&rc, "build", "--sandbox_add_mount_pair=", "/tmp");
    const char *path = workspace_file(&spare, "toolchain.bazelrc");
    return access(path, F_OK) == 0 ||
                   (toolchain_write_wrappers(&spare, update->distinct) &&
                    workspace_write(&spare, "toolchain.bazelrc", buffer_bytes(&rc), 0666))
               ? path
               : NULL;
}

static bool write_users_status(const struct update *update) {
    return workspace_write(update->ws, "users-status",
                           script_for_users_status(update->ws->arena, &update->choices), 0666);
}

/* It names the workspace's path only in a try-import, so one that has moved keeps the spare. */
static bool write_entry(struct update *update) {
    struct workspace *ws = update->ws;
    struct arena *arena = ws->arena;
    struct buffer rc = {.arena = arena}, spare_rc = {.arena = arena};
    const char *spare = write_spare(update);
    buffer_add_text(&spare_rc, heading);
    if (spare)
        add_option(&spare_rc, "try-import", "", spare);
    buffer_add_text(&rc, heading);
    for (size_t i = 0; i < update->choices.count; i++) {
        const struct rc_section *section = &update->choices.sections[i];
        update->setup->keeps_status |= section->of[RC_STATUS] != NULL;
        if (!i || section->of[RC_STATUS])
            add_option(&rc, section->name, "--workspace_status_command=",
                       arena_concat(arena, ".ccshim/status ", shell_word(arena, section->name)));
    }
    if (xcode_is_installed(arena))
        xcode_add_options(&update->choices, &rc, &update->setup->notes);
    /* A tracked file can gain a secret at any time, and only remote execution uploads inputs. */
    if (update->setup->tracks_settings)
        add_option(&rc, "build", "--modify_execution_info=", ".*=+no-remote-exec");
    add_option(&rc, "try-import", "", "%workspace%/.ccshim/spare.bazelrc");
    add_option(&rc, "try-import", "", workspace_file(ws, "toolchain.bazelrc"));
    return workspace_write(ws, "spare.bazelrc", buffer_bytes(&spare_rc), 0666) &&
           write_users_status(update) &&
           workspace_write(ws, "status", script_for_status(ws), 0777) &&
           workspace_write(ws, "bazelrc", buffer_bytes(&rc), 0666);
}

bool setup_update(struct workspace *ws, const char *in_use, struct setup *setup) {
    *setup = (struct setup){0};
    in_force_load(ws, &setup->in_force);
    struct update update = {.ws = ws, .setup = setup, .choices = rc_read(ws)};
    setup->notes = update.choices.notes;
    setup->importer = update.choices.importer;
    setup->tracks_settings = !update.choices.may_run_remotely;
    /* First, since it is what fails a build that cannot be repaired. */
    if (in_use && !write_users_status(&update))
        return false;
    if (!survives_bazel(ws->root)) {
        ws->problem = arena_format(ws->arena,
                                   "%s: Bazel cannot run a wrapper whose path has a quotation "
                                   "mark, \\, *, %%, => or anything but printable ASCII; rename "
                                   "the folder, or use ccshim_cc_toolchain",
                                   ws->root);
        return false;
    }
    if (!choose_compilers(&update))
        return false;
    const char *previous = ws->record.toolchain;
    struct strvec untracked = setup->tracks_settings
                                  ? toolchain_secret_files(ws, &setup->in_force.settings)
                                  : in_force_sources(ws);
    setup->change = in_use ? find_change(&update, in_use) : NULL;
    return workspace_write(ws, "BUILD", bytes_of("# Keeps the workspace's globs out of here.\n"),
                           0666) &&
           toolchain_update(ws, &setup->in_force, update.distinct, untracked, !in_use) &&
           workspace_write(ws, "in-force.conf",
                           in_force_render(ws, &setup->in_force, ws->record.toolchain), 0600) &&
           write_options(&update) && write_entry(&update) && workspace_save_record(ws) &&
           toolchain_stop_tracking(ws, previous, untracked);
}

bool setup_agrees_with(struct workspace *ws, const struct setup *setup, const char *cc) {
    struct setup copy = *setup;
    struct update recorded = {.ws = ws, .setup = &copy, .choices = rc_read(ws)};
    bool agrees = choose_compilers(&recorded);
    setenv("CC", cc, 1);
    struct update given = {.ws = ws, .setup = &copy, .choices = rc_read(ws)};
    agrees = agrees && choose_compilers(&given) && given.choices.count == recorded.choices.count;
    for (size_t i = 0; agrees && i < given.choices.count; i++) {
        const char *a = recorded.compilers[i], *b = given.compilers[i];
        agrees = same_file_at(a ? a : recorded.compilers[0], b ? b : given.compilers[0]);
    }
    return agrees;
}

bool setup_remove(struct workspace *ws, bool *emptied) {
    static const char ours[] = "bazelrc toolchain.bazelrc cache.bazelrc log.bazelrc status "
                               "users-status toolchain-* in-force.conf unfinished-* ccshim.conf "
                               "record BUILD spare.bazelrc " STALE_FILE;
    struct strvec left;
    if (!workspace_remove(ws, ours, in_force_is_edited(ws) ? "ccshim.conf" : "") ||
        !workspace_list(ws, "*", ". .. .gitignore", &left))
        return false;
    *emptied = !left.count;
    return left.count || (workspace_remove(ws, ".gitignore", "") &&
                          (rmdir(ws->folder) == 0 || workspace_fail(ws, ws->folder)));
}
