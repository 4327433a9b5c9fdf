/* Copes with slips in settings that were typed or pasted: curly quotes and long dashes, misspelled
 * names, and a secret where a name should be. */
#pragma once

#include "cache/util/buffer.h"

/* With the ASCII marks in place of typographic ones, which word processors and web pages have. */
const char *spelling_plain_dashes(struct arena *arena, const char *text);
const char *spelling_plain_quotes(struct arena *arena, const char *text);

/* What lies between a pair of quotes, plain or typographic, around all of `text`. NULL if there is
 * no such pair. */
const char *spelling_unquoted(struct arena *arena, const char *text);

/* Whether `typed` is `name` but for its case, its punctuation and a slip or two. */
bool spelling_resembles(const char *typed, const char *name);

/* Whether `text` is short words as people write them. A key or a token is not. */
bool spelling_is_words(const char *text);
