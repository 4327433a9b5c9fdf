/* On a Mac, Bazel has two toolchains for Xcode's clang. The one of Apple's rules runs it through
 * /usr/bin/xcrun, where no wrapper can get in. The plain one runs CC, but builds no Objective-C and
 * nothing for iOS. bazel-init chooses the plain one, except in configurations that need the other.
 */
#pragma once

#include "wrapper/cli/bazel/bazelrc.h"

/* The --config that brings back the toolchain of Apple's rules. */
#define XCODE_CONFIG "ccshim-apple"

bool xcode_is_installed(struct arena *arena);
/* Appends the lines of an rc file that make the choice, and what the user should know of it. */
void xcode_add_options(const struct rc_choices *choices, struct buffer *rc, struct strvec *notes);
/* Files that change when Xcode, its command line tools or macOS are upgraded or switched. */
struct strvec xcode_version_files(struct arena *arena);
