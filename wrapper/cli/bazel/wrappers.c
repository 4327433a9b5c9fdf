/* Gets in front of the toolchain that Bazel configures by itself, by naming a wrapper script as CC.
 * This is for where the hook (hook.h) cannot be used, as on a Mac.
 *
 * Bazel fails on an option that names a missing path. So each such option is in an rc file that is
 * loaded as `try-import PATH/../../FILE`, which Bazel skips if PATH is gone. */
#include "cache/util/digest.h"
#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/cli/bazel/scripts.h"
#include "wrapper/cli/bazel/stale.h"
#include "wrapper/cli/bazel/toolchain.h"
#include "wrapper/cli/bazel/update.h"
#include "wrapper/cli/bazel/xcode.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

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
    buffer_add_text(&text, UPDATE_HEADING);
    rc_add_option(&text, "build", "--sandbox_writable_path=", real);
    buffer_add_text(&way, real);
    for (const char *c = real; *c; c++)
        buffer_add_text(&way, *c == '/' ? "/.." : "");
    buffer_add_text(&way, workspace_file(ws, name));
    rc_add_option(rc, "try-import", "", buffer_text(&way));
    return workspace_write(ws, name, buffer_bytes(&text), 0666);
}

/* How a toolchain.bazelrc begins, for the wrappers of `ws`. */
static struct buffer compiler_options(const struct update *update, const struct workspace *ws) {
    struct buffer rc = {.arena = ws->arena};
    buffer_add_text(&rc, UPDATE_HEADING);
    choice_add_options(update, ws, &rc);
    buffer_add_char(&rc, '\n');
    return rc;
}

static bool write_options(struct update *update) {
    struct workspace *ws = update->ws;
    const struct setting *of = update->setup->in_force.settings.of;
    const char *log = of[SETTING_LOG].text;
    struct buffer rc = compiler_options(update, ws);
    buffer_add_text(&rc,
                    "# Each is read only while the folder that its path starts with exists.\n");
    if (!allow_writing(update, &rc, of[SETTING_DIR].text, "cache.bazelrc") ||
        !allow_writing(update, &rc, *log ? path_parent(ws->arena, log) : "", "log.bazelrc"))
        return false;
    if (update->setup->shows_tmp)
        rc_add_option(&rc, "build", "--sandbox_add_mount_pair=", "/tmp");
    return workspace_write(ws, "toolchain.bazelrc", buffer_bytes(&rc), 0666);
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
        return CHANGE_OF_COMPILER;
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
        (update_is_hidden(ws, caches) && !update->setup->shows_tmp))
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
        rc_add_option(&rc, "build", "--sandbox_add_mount_pair=", "/tmp");
    const char *path = workspace_file(&spare, "toolchain.bazelrc");
    return access(path, F_OK) == 0 ||
                   (toolchain_write_wrappers(&spare, update->distinct) &&
                    workspace_write(&spare, "toolchain.bazelrc", buffer_bytes(&rc), 0666))
               ? path
               : NULL;
}

/* The entry file names the workspace's path only in a try-import, so one that has moved keeps the
 * spare. */
static bool add_imports(struct update *update, struct buffer *rc) {
    struct workspace *ws = update->ws;
    struct buffer spare_rc = {.arena = ws->arena};
    const char *spare = write_spare(update);
    buffer_add_text(&spare_rc, UPDATE_HEADING);
    if (spare)
        rc_add_option(&spare_rc, "try-import", "", spare);
    if (xcode_is_installed(ws->arena))
        xcode_add_options(&update->choices, rc, &update->setup->notes);
    rc_add_option(rc, "try-import", "", "%workspace%/.ccshim/spare.bazelrc");
    rc_add_option(rc, "try-import", "", workspace_file(ws, "toolchain.bazelrc"));
    return workspace_write(ws, "spare.bazelrc", buffer_bytes(&spare_rc), 0666);
}

bool wrappers_update(struct update *update, const char *in_use, struct buffer *rc) {
    struct workspace *ws = update->ws;
    struct setup *setup = update->setup;
    if (!survives_bazel(ws->root)) {
        setup->lacks_compiler = true;
        ws->problem = arena_format(ws->arena,
                                   "%s: Bazel cannot run a wrapper whose path has a quotation "
                                   "mark, \\, *, %%, => or anything but printable ASCII; rename "
                                   "the folder, or use ccshim_cc_toolchain",
                                   ws->root);
        return false;
    }
    setup->change = in_use ? find_change(update, in_use) : NULL;
    return toolchain_update(ws, &setup->in_force, update->distinct, update->untracked, !in_use) &&
           update_settings(update) && write_options(update) && add_imports(update, rc);
}
