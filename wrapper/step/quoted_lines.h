/* Lets a compile that prints warnings hit after a comment edit, unless the edit is on a line that a
 * warning quotes.
 *
 * Such a result lists the lines that may be quoted, and has a digest of their text.
 *
 *   lines = (root path count number*)*
 *
 * `root` is 0, or one more than the index of the root that the path is relative to. */
#pragma once

#include "wrapper/step/step.h"

struct quoted_lines {
    struct bytes lines; /* Empty if there are none. */
    struct digest digest;
};

struct quoting;

struct quoting *quoting_begin(const struct step *step, struct bytes messages);
/* Adds the lines of a source that the messages may show. Fails if it cannot tell which they are. */
bool quoting_add(struct quoting *quoting, const struct fact *source);
struct quoted_lines quoting_finish(const struct quoting *quoting);

/* Digests those lines as they are now. If `facts` is not NULL, only their files are read. */
struct digest quoted_lines_digest(const struct step *step, struct bytes lines,
                                  const struct recording *facts);
