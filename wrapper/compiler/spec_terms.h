/* A spec is gcc's recipe for part of a command line, such as `%{!shared:-fPIE} %(other)`. This
 * lists all that a spec can yield, without deciding any of its conditions. */
#pragma once

#include "cache/util/table.h"

struct spec_term {
    const char *conditions; /* Of all the braces around it, joined by spaces. */
    /* A % in it stands for something that was not worked out. It is "" where the spec hands on the
     * flags that its condition names, as %{f*} does. */
    const char *word;
};

struct spec_terms {
    struct spec_term *items;
    size_t count;
    bool is_malformed; /* Or too deep, or too long. */
};

/* `inlined` has the text of each spec that is to take the place of its %(name). */
struct spec_terms spec_terms_of(struct arena *arena, const char *spec, const struct table *inlined);
