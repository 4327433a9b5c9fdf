/* Splits Python's source into tokens. Bad syntax gives wrong tokens, but no fault. */
#pragma once

#include "cache/util/buffer.h"

struct python_token {
    enum {
        TOKEN_END, /* Of a statement. */
        TOKEN_WORD,
        TOKEN_STRING,
        TOKEN_SIGN, /* One character. */
    } kind;
    struct bytes text; /* Of a string: without its quotes. It points into the source. */
};

/* Appends the tokens, between two TOKEN_ENDs. The code inside an f-string comes after all the rest,
 * as statements of its own. The text must be followed by a NUL. */
void python_split(struct arena *arena, struct bytes text, struct python_token **tokens,
                  size_t *count);
