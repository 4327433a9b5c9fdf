#include "wrapper/compiler/influence.h"

#include "cache/util/paths.h"

static const char of_session[] =
    "DBUS_* DISPLAY GPG_TTY HYPERFINE_* INVOCATION_ID JOURNAL_STREAM LS_COLORS SSH_* STY "
    "TERM_SESSION_ID TMUX* WAYLAND_DISPLAY WINDOW* XAUTHORITY XDG_SESSION_*";

static const char *const variables[] = {
    [INFLUENCE_PATH] = "PATH",
    [INFLUENCE_MAKE] = "MAKEFLAGS MAKELEVEL MAKE_TERM* MFLAGS NINJA_STATUS",
    [INFLUENCE_TMPDIR] = "TMPDIR",
    [INFLUENCE_SHELL] = "OLDPWD PWD SHLVL _",
    [INFLUENCE_SESSION] = of_session,
    [INFLUENCE_SETTINGS] = "CCSHIM_*",
};

enum influence influence_of_name(const char *name, size_t length) {
    char copy[32] = "";
    memcpy(copy, name, length < sizeof copy ? length : sizeof copy - 1);
    for (size_t influence = 0; influence < COUNT(variables); influence++)
        if (matches_any(copy, variables[influence]))
            return (enum influence)influence;
    return INFLUENCE_NONE;
}

enum influence influence_of_variable(const char *variable) {
    return influence_of_name(variable, strcspn(variable, "="));
}
