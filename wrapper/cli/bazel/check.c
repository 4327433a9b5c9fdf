#include "wrapper/cli/bazel/check.h"

#include "cache/util/child.h"
#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/family.h"
#include "wrapper/compiler/program.h"
#include "wrapper/print/message.h"
#include "wrapper/process/signals.h"

#include <stdio.h>
#include <unistd.h>

enum { SIZE_LIMIT = 16 << 20 };

#define BYPASSED "ccshim_was_not_in_front_of_this_compiler"
#define TRY_DOCTOR "once `bazel build` works, run `ccshim doctor` in the workspace"

static const char *find_bazel(struct arena *arena, struct strvec environment) {
    const char *folders = "", *path;
    for (size_t i = 0; i < environment.count; i++)
        if (after_prefix(environment.items[i], "PATH="))
            folders = after_prefix(environment.items[i], "PATH=");
    FOR_STRINGS (name, STRINGS("bazel", "bazelisk"))
        if ((path = program_search(arena, name, folders, NULL, NULL)))
            return *path == '/' ? path : file_real_path(arena, path);
    return NULL;
}

/* Bazel 9 has no cc_library of its own, and a workspace without rules_cc cannot load that one. */
static bool write_package(struct workspace *ws) {
    struct bytes module;
    bool has_rules =
        read_file(ws->arena, path_join(ws->arena, ws->root, "MODULE.bazel"), SIZE_LIMIT, &module) &&
        bytes_contain(module, "rules_cc");
    const char *build = arena_concat(
        ws->arena, has_rules ? "load(\"@rules_cc//cc:defs.bzl\", \"cc_library\")\n" : "",
        "cc_library(name = \"check\", srcs = [\"check.cc\"], tags = [\"manual\"])\n");
    return workspace_write(ws, "check/check.cc", bytes_of("#error " BYPASSED "\n"), 0666) &&
           workspace_write(ws, "check/BUILD", bytes_of(build), 0666);
}

/* `context` gets the signal that asks this process to end. */
static bool is_interrupted(void *context) {
    bool from_parent;
    int number;
    while ((number = signals_next(&from_parent)) == SIGCHLD)
        continue;
    *(int *)context = number;
    return number;
}

/* Returns all that it printed. A server that this starts ends soon, and one that runs is left be.
 */
static const char *run_bazel(const struct workspace *ws, const char *bazel,
                             struct strvec environment, int *signal_number) {
    const char *argv[] = {bazel,
                          "--max_idle_secs=3",
                          "--noblock_for_lock",
                          "build",
                          "--color=no",
                          "--curses=no",
                          "--experimental_repository_disable_download",
                          "--experimental_convenience_symlinks=ignore",
                          "--output_groups=compilation_outputs",
                          ("//" CHECK_FOLDER),
                          NULL};
    struct buffer output = {.arena = ws->arena};
    signals_catch();
    const char *problem = child_run(
        &(struct child){argv, .environment = environment, .cwd = ws->root, .collects_errors = true,
                        .is_cancelled = is_interrupted, .context = signal_number},
        &output);
    signals_stop_catching();
    return problem && !output.size ? arena_concat(ws->arena, "it ", problem) : buffer_text(&output);
}

/* Bazel's first error, or else its last line. */
static const char *complaint_in(struct arena *arena, const char *output) {
    struct strvec lines = strvec_split(arena, output, '\n');
    const char *last = "it printed nothing";
    for (size_t i = 0; i < lines.count; i++) {
        if (after_prefix(lines.items[i], "ERROR: "))
            return after_prefix(lines.items[i], "ERROR: ");
        last = *lines.items[i] ? lines.items[i] : last;
    }
    return last;
}

static struct check_report judge(const struct workspace *ws, const char *bazel,
                                 const char *output) {
    struct arena *arena = ws->arena;
    const char *reached = strstr(output, CHECK_REACHED);
    if (reached) {
        reached += strlen(CHECK_REACHED);
        return (struct check_report){
            CHECK_PASSED,
            arena_format(arena,
                         "in a plain `bazel build`, a C++ compile by %.*s goes through ccshim",
                         (int)strcspn(reached, "\r\n"), reached),
            NULL};
    }
    if (!strstr(output, BYPASSED))
        return (struct check_report){
            CHECK_NOT_MADE,
            arena_format(arena,
                         "%s did not get as far as a compile, with downloads "
                         "turned off (%s)",
                         bazel, complaint_in(arena, output)),
            TRY_DOCTOR};
    return (struct check_report){
        CHECK_FAILED, "in a plain `bazel build`, a C++ compile does not go through ccshim",
        ws->record.uses_hook
            ? "if it runs remotely or in a hermetic sandbox, or the toolchain's script clears the "
              "environment or gives the compiler an unusual name, use ccshim_cc_toolchain"
            : "wrapper scripts serve only the toolchain that Bazel configures by itself; on Linux "
              "run `ccshim bazel-init` without --wrappers, and elsewhere use ccshim_cc_toolchain"};
}

struct check_report check_run(struct workspace *ws, struct strvec environment) {
    const char *bazel = find_bazel(ws->arena, environment);
    if (!bazel)
        return (struct check_report){CHECK_NOT_MADE, "there is no bazel or bazelisk on PATH",
                                     TRY_DOCTOR};
    (void)fflush(stdout);
    if (isatty(STDERR_FILENO))
        say(ws->arena, "having %s compile one file, which may take a minute", bazel);
    int signal_number = 0;
    struct check_report check =
        write_package(ws) ? judge(ws, bazel, run_bazel(ws, bazel, environment, &signal_number))
                          : (struct check_report){CHECK_NOT_MADE, ws->problem, TRY_DOCTOR};
    workspace_remove(ws, "check", "");
    if (signal_number)
        (void)raise(signal_number);
    return check;
}
