/* `ccshim bazel-init`: sets up a Bazel workspace to compile through ccshim, or undoes that. */
#pragma once

#include "wrapper/cli/common/context.h"

int cli_bazel_init(const struct cli *cli, struct strvec arguments);
