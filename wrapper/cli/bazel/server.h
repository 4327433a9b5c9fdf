/* Finds the folders of the Bazel server that this process runs under. */
#pragma once

#include "cache/util/strvec.h"

/* In the repository of Bazel's default toolchain: the link to the inputs that toolchain.h makes. */
#define SERVER_INPUTS_LINK "extra_tools/ccshim"

/* From the arguments of the server, an ancestor of this process. NULL without /proc. */
const char *server_output_base(struct arena *arena);
/* The repositories of the toolchain that Bazel configures by itself, in an output base or in an
 * action's directory. */
struct strvec server_default_toolchains(struct arena *arena, const char *folder);
