#include "wrapper/compiler/jobserver.h"

#include "cache/util/paths.h"

#include <fcntl.h>
#include <stdlib.h>

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

/* The last one counts. */
static const char *address(struct arena *arena) {
    static const char option[] = "--jobserver-auth=";
    const char *last = NULL;
    for (const char *at = variable("MAKEFLAGS"); (at = strstr(at, option));)
        last = at += strlen(option);
    return last ? arena_copy(arena, last, strcspn(last, " ")) : NULL;
}

bool jobserver_is_offered(void) {
    const char *flags = getenv("MAKEFLAGS");
    return flags && strstr(flags, "--jobserver-");
}

const char *jobserver_pipe(struct arena *arena) {
    const char *text = address(arena);
    return text ? after_prefix(text, "fifo:") : NULL;
}

static bool is_inherited(long fd) {
    return fd > 0 && fd <= INT16_MAX && fcntl((int)fd, F_GETFD) == 0;
}

const char *jobserver_state(struct arena *arena) {
    const char *text = address(arena);
    char *end;
    if (!text)
        return getenv("MAKEFLAGS") ? "make with no jobserver" : "no make";
    if (after_prefix(text, "fifo:"))
        return "a jobserver with a named pipe";
    bool is_open = is_inherited(strtol(text, &end, 10)) && *end == ',' &&
                   is_inherited(strtol(end + 1, NULL, 10));
    return is_open ? "a jobserver" : "a jobserver that is closed to the step";
}

bool make_has_more_rules(void) {
    const char *flags = variable("MAKEFLAGS");
    return *variable("MAKEFILES") || *variable("GNUMAKEFLAGS") || strchr(variable("MAKE"), ' ') ||
           strstr(flags, "--eval") || strstr(flags, "(shell") || strstr(flags, "{shell");
}

/* make puts its one-letter options first, with no dash. */
bool make_runs_nothing(void) {
    const char *flags = variable("MAKEFLAGS");
    size_t letters = strcspn(flags, " =");
    return flags[letters] != '=' && *flags != '-' && strcspn(flags, "nqt") < letters;
}
