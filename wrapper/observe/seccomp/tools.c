#include "wrapper/observe/seccomp/tools.h"

#include "wrapper/args/words.h"
#include "wrapper/compiler/hidden_inputs.h"

enum { ALL_CALLS = HIDDEN_INPUTS_ALL & ~(1U << HIDDEN_KERNEL) };

static const struct tool tools[] = {
    {.names = "sed cp mv gzip xargs strip *-strip", .ignored = ALL_CALLS},
    {.names = "mold", .ignored = HIDDEN_INPUTS_ALL},
    {.names = "sort", .ignored = ALL_CALLS, .unless = "*R* *random*"},
    {.names = "find", .ignored = ALL_CALLS, .unless = "*time *min -newer* -used -ls -fls"},
    {.names = "mktemp", .ignored = ALL_CALLS, .makes_temporary = true},
    {0},
};

const struct tool *tool_at(const char *path, const char *name, struct strvec argv) {
    for (const struct tool *tool = tools; tool->names; tool++)
        if (matches_any(name, tool->names) &&
            !(tool->unless && count_matching(argv, tool->unless)) &&
            path_in_system(path, SYSTEM_PACKAGED))
            return tool;
    return NULL;
}
