#include "wrapper/step/caller.h"

#include "cache/util/paths.h"

#include <unistd.h>

static bool is_build_tool(const struct ancestor *process) {
    return matches_any(process->name, "make gmake gnumake bmake remake ninja ninja-build samu n2 "
                                      "cmake scons waf b2 bjam cargo xcodebuild tup xmake");
}

static bool is_shell(const struct ancestor *process) {
    return matches_any(process->name, "sh dash bash ash ksh zsh");
}

/* Each of these lives for one command. Bazel runs an action under one of the first two. */
static bool only_passes_on(const struct ancestor *process) {
    return matches_any(process->name, "linux-sandbox process-wrapper timeout time flock libtool") ||
           (process->is_fork && process->parent > 1);
}

static bool go_up(struct ancestor *process) {
    return process->parent > 0 && ancestor_read(process->parent, process);
}

static void find_outer_tools(struct caller *caller) {
    struct ancestor process = caller->outermost;
    while (go_up(&process) && (is_build_tool(&process) || is_shell(&process)))
        if (is_build_tool(&process))
            caller->outermost = process;
}

/* Each look at a process takes from a hit's time, so the search ends at the second program that is
 * no shell. */
static void find(struct caller *caller) {
    struct ancestor process = {.parent = getppid()};
    int programs = 0;
    while (programs < 2 && go_up(&process)) {
        if (is_build_tool(&process)) {
            caller->nearest = caller->outermost = process;
            caller->is_build_tool = true;
            caller->is_direct = !programs;
            find_outer_tools(caller);
            return;
        }
        if (caller->between_count == MOST_BETWEEN)
            return;
        caller->between[caller->between_count++] = process;
        programs += !is_shell(&process) && !only_passes_on(&process);
        if (!caller->nearest.pid && !only_passes_on(&process))
            caller->nearest = caller->outermost = process;
    }
}

const struct caller *caller_find(void) {
    static struct caller caller;
    static bool is_found;
    if (!is_found)
        find(&caller);
    is_found = true;
    return &caller;
}
