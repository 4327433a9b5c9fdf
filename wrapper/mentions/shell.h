/* Finds what commands for a shell mention: see mentions.h. */
#pragma once

#include "wrapper/mentions/mentions.h"

/* The text must be followed by a NUL. */
void shell_read_text(struct mentions *mentions, struct bytes text);
/* Any file that a shell has opened. */
void shell_read_file(struct mentions *mentions, const char *path);
/* A shell has started with these arguments. Its script is searched only when it opens it. */
void shell_start(struct mentions *mentions, struct strvec argv);
