/* The hook: the library by which ccshim gets in front of any toolchain under Bazel. Like the one in
 * library.h, it is linked to nothing. It has two halves, each of which sleeps in the other's place.
 *
 * Bazel's server loads it as a JVM agent, and then starts each local action through ccshim: see
 * wrapper/cli/bazel/spawn.h. An action that reaches its compiler through a script gets the library
 * in LD_PRELOAD, and then starts each compiler through ccshim. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Below the workspace, which is the server's directory: a link to ccshim. It is run with this flag,
 * the agent's option if it has one, and then the command that the server meant to run. A server may
 * outlive an upgrade. */
#define HOOK_PROGRAM ".ccshim/ccshim"
#define HOOK_SPAWN_FLAG "--bazel-spawn"
/* The option says that the actions' keys stand for rules. If ccshim is gone, this is run instead.
 */
#define HOOK_STATUS_SCRIPT ".ccshim/status"

/* In an action's environment: the ccshim to hand compilers to. */
#define HOOK_PROGRAM_VARIABLE "CCSHIM_BAZEL_PROGRAM"

/* NULL unless the text starts with the prefix. */
static inline const char *hook_after(const char *text, const char *prefix) {
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return *prefix ? NULL : text;
}

static inline bool hook_equal(const char *text, const char *other) {
    const char *rest = hook_after(text, other);
    return rest && !*rest;
}

static inline const char *hook_file_name(const char *path) {
    const char *name = path;
    for (; *path; path++)
        if (*path == '/')
            name = path + 1;
    return name;
}

/* Nothing, or such as "-18" or "-12.2". */
static inline bool hook_is_version(const char *text) {
    if (*text != '-' || !text[1])
        return !*text;
    while (*++text == '.' || (*text >= '0' && *text <= '9'))
        continue;
    return !*text;
}

/* Such as gcc, clang++-18 and aarch64-linux-gnu-g++, but not gcc-ar or clang-tidy. */
static inline bool hook_names_compiler(const char *path) {
    static const char drivers[][12] = {"cc",      "c++",      "gcc",  "g++", "clang",
                                       "clang++", "gfortran", "nvcc", "icx", "icpx"};
    const char *name = hook_file_name(path);
    for (const char *word = name; *word; word++) {
        for (size_t i = 0; i < sizeof drivers / sizeof *drivers; i++) {
            const char *rest =
                word == name || word[-1] == '-' ? hook_after(word, drivers[i]) : NULL;
            if (rest && hook_is_version(rest))
                return true;
        }
    }
    return false;
}
