#include "wrapper/compiler/hidden_inputs.h"

#include "cache/util/paths.h"

static const char of_session[] =
    "DBUS_* DISPLAY GPG_TTY HYPERFINE_* INVOCATION_ID JOURNAL_STREAM LS_COLORS SSH_* STY "
    "TERM_SESSION_ID TMUX* WAYLAND_DISPLAY WINDOW* XAUTHORITY XDG_SESSION_*";

static const char *const variables[] = {
    [HIDDEN_PATH] = "PATH",
    [HIDDEN_MAKE] = "MAKEFLAGS MAKELEVEL MAKE_TERM* MFLAGS NINJA_STATUS",
    [HIDDEN_TMPDIR] = "TMPDIR",
    [HIDDEN_SHELL] = "OLDPWD PWD SHLVL _",
    [HIDDEN_SESSION] = of_session,
    [HIDDEN_SETTINGS] = "CCSHIM_*",
};

enum hidden_input hidden_input_of_name(const char *name, size_t length) {
    char copy[32] = "";
    memcpy(copy, name, length < sizeof copy ? length : sizeof copy - 1);
    for (size_t hidden = 0; hidden < COUNT(variables); hidden++)
        if (matches_any(copy, variables[hidden]))
            return (enum hidden_input)hidden;
    return HIDDEN_NONE;
}
