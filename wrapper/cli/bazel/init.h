/* `ccshim bazel-init`: sets up a Bazel workspace to compile through ccshim, or undoes that. */
#ifndef WRAPPER_CLI_BAZEL_INIT_H
#define WRAPPER_CLI_BAZEL_INIT_H

#include "wrapper/cli/common/context.h"

int cli_bazel_init(const struct cli *cli, struct strvec arguments);

#endif
