/* Prints ccshim's own messages to the user. */
#pragma once

#include "cache/util/arena.h"

/* Prints "ccshim: ..." as one line on stderr. */
#define say(arena, ...) say_line(arena, arena_format(arena, __VA_ARGS__))
void say_line(struct arena *arena, const char *text);

/* `text` with control characters escaped, so that a file name cannot break or restyle a line. */
const char *printable(struct arena *arena, const char *text);
