/* Moves the names of files in a compiler's messages from one checkout to another.
 *
 * A path is moved only where the compiler itself names a file that it read, as at the start of a
 * warning. Anywhere else, as in a quoted line or a #pragma message, it may be the user's own text,
 * and the result stays in its folder. */
#pragma once

#include "wrapper/step/infer.h"

enum { MOVABLE_TEXT_LIMIT = 1 << 20 };

/* Returns the messages without the paths that can be moved, and sets `named` for their roots. */
struct bytes messages_without_paths(const struct step *step, const struct recording *recording,
                                    struct bytes text, bool *named);
/* For messages in which every occurrence of a root that differs is such a path. */
struct bytes messages_move(struct arena *arena, struct bytes text, struct strvec from,
                           struct strvec to);

/* Whether no kind of message would escape a character of the path. */
bool path_needs_no_escape(const char *path);
/* The same for the command's kind. */
bool messages_can_name(const struct step *step, const char *path);
/* Whether lines may be broken to fit a width, so that the length of a path matters. */
bool messages_may_wrap(const struct step *step, const struct finished_run *run);
