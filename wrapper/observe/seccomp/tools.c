#include "wrapper/observe/seccomp/tools.h"

#include "cache/util/files.h"
#include "wrapper/args/words.h"
#include "wrapper/compiler/hidden_inputs.h"

#include <fcntl.h>

enum { ALL_CALLS = HIDDEN_INPUTS_ALL & ~(1U << HIDDEN_KERNEL) };

static const struct tool tools[] = {
    {.names = "sed cp mv gzip xargs strip *-strip", .ignored = ALL_CALLS},
    {.names = "mold", .ignored = HIDDEN_INPUTS_ALL},
    {.names = "sort", .ignored = ALL_CALLS, .unless = "*R* *random*"},
    {.names = "find", .ignored = ALL_CALLS, .unless = "*time *min -newer* -used -ls -fls"},
    {.names = "mktemp", .ignored = ALL_CALLS, .makes_temporary = true},
    {0},
};

static bool is_marked(const char *path, const char *mark) {
    struct stat status;
    int fd = open_regular(AT_FDCWD, path, &status);
    bool found = fd >= 0 && file_contains(fd, mark);
    close_fd(&fd);
    return found;
}

const struct tool *tool_at(const char *path, const char *name, struct strvec argv) {
    for (const struct tool *tool = tools; tool->names; tool++)
        if (matches_any(name, tool->names) &&
            !(tool->unless && count_matching(argv, tool->unless)) &&
            (tool->mark ? is_marked(path, tool->mark) : path_in_system(path, SYSTEM_PACKAGED)))
            return tool;
    return NULL;
}
