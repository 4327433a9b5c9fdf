/* Picks the errors out of what gcc, clang, nvcc or a linker printed in English. */
#pragma once

#include "cache/util/strvec.h"

/* All of its text is without colours, and has ASCII quotation marks. */
struct error {
    const char *file;    /* NULL unless it has a place in a source. */
    const char *message; /* After "error: ", and without the tag. */
    const char *tag;     /* As in "[-Werror=shadow]", less the brackets; nvcc's "#177-D"; or "". */
    const char *line;    /* The whole of it. */
    struct strvec following; /* The lines up to the next error: notes, and quoted source. */
};

struct errors {
    struct error *items; /* Without those that only sum up the others. */
    size_t count;
    struct strvec lines; /* All that was printed. */
};

struct errors errors_read(struct arena *arena, struct bytes diagnostics);

/* What comes between `opening` and the next quotation mark in `text`; or NULL. */
const char *quoted_after(struct arena *arena, const char *text, const char *opening);
