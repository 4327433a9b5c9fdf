/* Scans a source file for directives that can reach a path outside the command's include folders,
 * such as an #include of "../a.h" or of a macro. It reads text and not tokens, so it may report too
 * much. */
#pragma once

#include "cache/util/buffer.h"

/* Returns the enum mark bits (stamp.h) that concern includes and #line. */
unsigned includes_marks(struct bytes text);
