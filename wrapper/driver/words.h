/* Words: the readable pieces that keys and ties are made of. Comparing two lists of them says why
 * a step missed. The first letter of a word is its kind. */
#ifndef WRAPPER_DRIVER_WORDS_H
#define WRAPPER_DRIVER_WORDS_H

#include "cache/util/digest.h"
#include "cache/util/strvec.h"

#define WORD_FLAG "f"
#define WORD_ROOTED_FLAG "r" /* One whose path starts at a root. */
#define WORD_COMPILER "p"
#define WORD_VARIABLE "v" /* NAME=value. The value is never shown. */
#define WORD_CONTENT "c"  /* A digest, then the name of what was digested. */
#define WORD_OTHER "o"    /* Reads as a noun. */

const char *word_for_content(struct arena *arena, const char *name, struct digest digest);
struct digest words_digest(struct arena *arena, struct strvec words);
/* A copy with `kind` before each string. */
struct strvec words_of_kind(struct arena *arena, const char *kind, struct strvec strings);

/* The first difference as a clause, such as "the flag -O2 became -O3". NULL if there is none. */
const char *words_difference(struct arena *arena, struct strvec before, struct strvec now);

#endif
