#include "wrapper/cli/bazel/stale.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/cli/bazel/bazelrc.h"
#include "wrapper/cli/bazel/compilers.h"
#include "wrapper/cli/bazel/toolchain.h"
#include "wrapper/cli/common/format.h"
#include "wrapper/print/message.h"

#include <limits.h>
#include <unistd.h>

/* The lines of an in-force.conf that decide what a step gives. */
static struct strvec deciding_lines(struct arena *arena, struct bytes text) {
    struct strvec lines = {0}, problems = {0};
    struct ini_file file = ini_read(arena, "", text, &problems);
    for (size_t i = 0; i < file.count; i++) {
        const struct ini_entry *entry = &file.entries[i];
        if (*entry->section
                ? strcmp(entry->section, "rule " BAZEL_FOLDER_RULE) != 0
                : matches_any(entry->name, "relocate cxx nvcc computecpp mend disable_rules "
                                           "fallback key_env ignore_env"))
            strvec_push(
                arena, &lines,
                arena_format(arena, "[%s]%s=%s", entry->section, entry->name, entry->value));
    }
    return lines;
}

bool stale_settings(const struct workspace *ws, const struct in_force *in_force,
                    const char *toolchain) {
    struct arena *arena = ws->arena;
    struct bytes before;
    if (!toolchain_missed_an_edit(ws, &in_force->settings, toolchain))
        return false;
    return !read_file(arena, workspace_file(ws, "in-force.conf"), SSIZE_MAX, &before) ||
           !strvec_equal(deciding_lines(arena, before),
                         deciding_lines(arena, in_force_render(ws, in_force, toolchain)));
}

const char *stale_after_repair(struct arena *arena, const char *change) {
    return arena_format(arena,
                        "%s, which Bazel sees only from the next build on; build again (next time, "
                        "`ccshim bazel-init` after the change avoids this)",
                        change);
}

const char *stale_variable(struct arena *arena, const char *variable, const char *wanted,
                           const char *used) {
    bool is_plain = !strpbrk(wanted, " \t\n\"'\\$`&|;<>()*?[#~");
    return arena_format(arena,
                        "this build asks for %s, but the workspace is set up for %s; run `%s=%s "
                        "ccshim bazel-init`, and build again",
                        wanted, used, variable, is_plain ? wanted : shell_word(arena, wanted));
}

/* Whether `cc` comes from an --action_env on the command line that Bazel's probes would have
 * followed. Rules may also set CC to the toolchain's own compiler, with or without flags. */
static bool asks_for_another(const struct workspace *ws, const struct settings *settings,
                             const char *compiler, const char *cc, const char **variable) {
    const char *problem;
    if (!*cc || strstr(cc, "local_config_cc") || strstr(cc, "/.ccshim/toolchain-"))
        return false;
    const char *path = compilers_resolve(ws, settings, cc, &problem);
    if (path ? same_file_at(path, compiler) : strchr(cc, ' ') != NULL)
        return false;
    struct rc_choices choices = rc_read(ws);
    for (size_t i = 0; i < choices.count; i++) {
        const char *given = choices.sections[i].of[RC_ACTION_CC];
        if (given && !strcmp(given, cc))
            return false;
    }
    const char *plain = choices.sections[0].of[RC_ACTION_CC];
    *variable = settings->of[SETTING_CC].origin || plain ? "CCSHIM_CC" : "CC";
    return !choices.sections[0].of[RC_REPO_CC];
}

const char *stale_action(const struct workspace *ws, const struct in_force *in_force,
                         const char *toolchain, const char *compiler, const char *cc) {
    struct arena *arena = ws->arena;
    const struct settings *settings = &in_force->settings;
    const char *problem, *variable, *chosen = NULL;
    if (asks_for_another(ws, settings, compiler, cc, &variable))
        return stale_variable(arena, variable, cc, compiler);
    if (settings->of[SETTING_CC].origin)
        chosen = compilers_resolve(ws, settings, settings->of[SETTING_CC].text, &problem);
    if (chosen && !same_file_at(chosen, compiler) &&
        access(arena_concat(arena, workspace_file(ws, toolchain), chosen), F_OK) != 0)
        return "the compiler has changed; run `ccshim bazel-init`, and build again";
    return path_below(toolchain, ws->folder) && stale_settings(ws, in_force, toolchain)
               ? "a settings file that is no input of Bazel's has changed; run `ccshim "
                 "bazel-init`, and build again"
               : NULL;
}

bool stale_mark(struct workspace *ws, const char *message) {
    const char *line = arena_format(ws->arena, "ccshim: %s\n", printable(ws->arena, message));
    return workspace_write(ws, STALE_FILE, bytes_of(line), 0666);
}
