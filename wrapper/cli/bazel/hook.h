/* Gets in front of any toolchain on Linux, by having Bazel's server load the hook: see
 * wrapper/observe/preload/bazel.h. No action's command or environment changes as Bazel sees it.
 *
 * So Bazel must be told of the rules and settings that change results. HOOK_RULES_FILE puts their
 * digest in the key of every action. It also gives it to the hook as a start-up option, so each
 * action is known to belong to a build with that digest. But Bazel reads the file before the status
 * command can update it, so the first build after an edit fails (stale.h). That is spared where
 * every compile has the settings files as inputs (toolchain.h). */
#pragma once

#include "wrapper/cli/bazel/setup.h"

/* Has the digest, in the actions that get Bazel's usual environment. */
#define HOOK_RULES_VARIABLE "BAZEL_CCSHIM_RULES"
/* Follows the digest in the hook's option, if the keys of other actions do not have it. */
#define HOOK_ONLY_IN_VARIABLE "-in-variable"

/* Files in the folder. */
/* Bazel's server does not start without it, so it has no suffix that a cleaning script deletes. */
#define HOOK_LIBRARY "ccshim-hook"
#define HOOK_RULES_FILE "rules.bazelrc"
#define HOOK_OUTDATED "outdated"        /* The last build to start had an old digest. */
#define HOOK_SAW_BUILD "saw-build"      /* A build has started. */
#define HOOK_SAW_PROBE "saw-probe"      /* Bazel's default toolchain has been given the inputs. */
#define HOOK_SAW_OTHER "saw-other-tool" /* A compile or link has run without them. */
#define HOOK_FILES "ccshim compiler.bazelrc saw-* " HOOK_LIBRARY " " HOOK_RULES_FILE
#define HOOK_TRANSIENT_FILES "fresh-* " HOOK_OUTDATED

/* Whether this system and the folder's file system allow it. The server would not start otherwise.
 */
bool hook_can_load(struct workspace *ws);
/* Writes the library into any folder. */
bool hook_write_library(struct workspace *ws);

/* The path of ccshim, as the hook finds it. */
const char *hook_program(const struct workspace *ws);

/* Creates one of the empty files above. */
bool hook_note(struct workspace *ws, const char *name);
/* For the status command, after its update. */
void hook_note_build(struct workspace *ws, const struct setup *setup);
/* Whether the running server has inputs from another .ccshim folder, as in a copy of a workspace
 * that is built in the original's output base. */
bool hook_has_foreign_inputs(const struct workspace *ws);
