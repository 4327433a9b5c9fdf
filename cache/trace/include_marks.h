/* Finds the preprocessor directives by which a text can reach a path that no search folder of the
 * command leads to. It reads text and not tokens, so it may report too much. */
#ifndef CACHE_TRACE_INCLUDE_MARKS_H
#define CACHE_TRACE_INCLUDE_MARKS_H

#include "cache/util/buffer.h"

/* Returns the enum mark bits (stamp.h) that concern includes and #line. */
unsigned includes_marks(struct bytes text);

#endif
