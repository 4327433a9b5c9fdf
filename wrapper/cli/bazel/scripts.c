#include "wrapper/cli/bazel/scripts.h"

#include "wrapper/cli/bazel/borrow.h"
#include "wrapper/cli/bazel/check.h"
#include "wrapper/cli/bazel/hook.h"
#include "wrapper/cli/bazel/stale.h"
#include "wrapper/cli/common/format.h"
#include "wrapper/observe/preload/bazel.h"

#define PREAMBLE                                                                                   \
    "#!/bin/sh\n"                                                                                  \
    "# Written by `ccshim bazel-init`. Edits are lost.\n"

/* A command refuses to run if it finds a bad setting, so it starts where it finds the fewest. */
#define IN_NEUTRAL_PLACE "cd / && unset HOME XDG_CONFIG_HOME CCSHIM_CONFIG && exec "

struct bytes script_for_compiler(const struct workspace *ws, const char *toolchain,
                                 const char *real) {
    struct arena *arena = ws->arena;
    return bytes_of(arena_format(
        arena,
        PREAMBLE
        "ccshim=%s\n"
        "folder=%s\n"
        "toolchain=%s\n"
        "case $0 in\n"
        "*\"$toolchain\"/*) compiler=${0#*\"$toolchain\"} ;;\n"
        "*) compiler=%s ;;\n"
        "esac\n"
        "\n"
        "# Bazel's probes get the bare compiler, and leave it the files to watch.\n"
        "case $PWD in */external/*local_config_cc)\n"
        "    if [ ! -L extra_tools/ccshim ]; then\n"
        "        mkdir -p extra_tools\n"
        "        (probe=$PWD && " IN_NEUTRAL_PLACE "\\\n"
        "            \"$ccshim\" bazel-init --for-probe \"$folder\" \"$probe\") "
        "</dev/null >/dev/null 2>&1\n"
        "        [ -L extra_tools/ccshim ] || ln -s \"$folder/$toolchain/inputs\" "
        "extra_tools/ccshim\n"
        "    fi\n"
        "    exec \"$compiler\" \"$@\"\n"
        "esac\n"
        "[ -x \"$ccshim\" ] || exec \"$compiler\" \"$@\"\n"
        "case $* in *" CHECK_FOLDER "/*) echo \"" CHECK_REACHED
        "$compiler\" >&2 && exit 1 ;; esac\n"
        "\n"
        "# The first build of a workspace that was moved or copied has borrowed this wrapper.\n"
        "toolchain=$folder/$toolchain\n"
        "for borrower in external/*local_config_cc/" BORROWER_FILE "; do\n"
        "    [ ! -f \"$borrower\" ] || IFS= read -r folder <\"$borrower\"\n"
        "done\n"
        "\n"
        "# A temporary file, if the settings have changed since in-force.conf was written.\n"
        "fresh=$(" IN_NEUTRAL_PLACE "\\\n"
        "    \"$ccshim\" bazel-init --for-action \"$folder\" \"$toolchain\" \"$compiler\")\n"
        "[ $? != %d ] || exit 1\n"
        "export CCSHIM_CONFIG=\"${fresh:-$folder/in-force.conf}\"\n"
        "[ -n \"$fresh\" ] || exec \"$ccshim\" \"$compiler\" \"$@\"\n"
        "trap 'rm -f \"$fresh\"' EXIT\n"
        "trap 'exit 1' HUP INT TERM\n"
        "\"$ccshim\" \"$compiler\" \"$@\"\n",
        shell_word(arena, ws->record.program), shell_word(arena, ws->folder),
        shell_word(arena, toolchain), shell_word(arena, real), EXIT_STALE));
}

struct bytes script_for_status(const struct workspace *ws) {
    return bytes_of(arena_format(
        ws->arena,
        PREAMBLE "ccshim=%s\n"
                 "gone=\"ccshim: $ccshim is gone, and its rules with it; build again\"\n"
                 "# Results without the rules must not get their keys. These change if ccshim was "
                 "an input.\n"
                 "drop_rules() {\n"
                 "    : >\"$1/" HOOK_RULES_FILE "\"\n"
                 "    [ -f \"$1/" HOOK_SAW_PROBE "\" ] && [ ! -f \"$1/" HOOK_SAW_OTHER "\" ]\n"
                 "}\n"
                 "if [ \"$1\" = " HOOK_SPAWN_FLAG " ]; then\n"
                 "    shift 2\n"
                 "    # This is how Bazel tries whether its sandbox works.\n"
                 "    case $* in *' -- /bin/true') exec \"$@\" ;; esac\n"
                 "    case $(pwd -P) in */execroot/*)\n"
                 "        drop_rules \"${0%%/*}\" || { echo \"$gone\" >&2 && exit 1; }\n"
                 "    esac\n"
                 "    exec \"$@\"\n"
                 "fi\n"
                 "\n"
                 "workspace=$PWD\n"
                 "if [ ! -r .ccshim/bazelrc ]; then\n"
                 "    : Another user builds without ccshim.\n"
                 "elif [ -x \"$ccshim\" ]; then\n"
                 "    (" IN_NEUTRAL_PLACE "\\\n"
                 "        \"$ccshim\" bazel-init --for-build \"$workspace\") </dev/null >&2\n"
                 "    [ $? != %d ] || exit 1\n"
                 "elif [ -s .ccshim/" HOOK_RULES_FILE " ]; then\n"
                 "    : >.ccshim/" HOOK_SAW_BUILD "\n"
                 "    drop_rules .ccshim || echo \"$gone\" >.ccshim/" STALE_FILE "\n"
                 "fi\n"
                 "exec /bin/sh .ccshim/users-status \"$@\"\n",
        shell_word(ws->arena, ws->record.program), EXIT_STALE));
}

struct bytes script_for_users_status(struct arena *arena, const struct rc_choices *choices) {
    struct buffer text = {.arena = arena};
    buffer_add_text(&text, PREAMBLE "if [ -f .ccshim/" STALE_FILE " ]; then\n"
                                    "    cat .ccshim/" STALE_FILE " >&2\n"
                                    "    rm -f .ccshim/" STALE_FILE "\n"
                                    "    exit 1\n"
                                    "fi\n"
                                    "case $1 in\n");
    for (const struct rc_section *s = choices->sections; s < choices->sections + choices->count;
         s++)
        if (s->of[RC_STATUS])
            buffer_format(&text, "%s) exec /bin/sh -c %s ;;\n", shell_word(arena, s->name),
                          shell_word(arena, s->of[RC_STATUS]));
    buffer_add_text(&text, "esac\n");
    return buffer_bytes(&text);
}
