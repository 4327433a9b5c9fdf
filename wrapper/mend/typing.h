/* Deals with typing mistakes in the values of rules, such as stray commas and curly quotes. A
 * mistake with only one possible meaning is corrected. Any other is reported, since the rule would
 * match nothing or the wrong thing. */
#pragma once

#include "cache/util/strvec.h"

/* With a space in place of each comma that ends a word and each no-break space, outside quotes. */
const char *typing_tidy(struct arena *arena, const char *list);
/* With ASCII in place of typographic quotes, dashes and spaces. */
const char *typing_plain(struct arena *arena, const char *text);

/* Each returns NULL, or what is wrong. */
const char *typing_check_characters(struct arena *arena, const char *word, bool is_path);
const char *typing_check_flags(struct arena *arena, struct strvec words, bool are_patterns);
const char *typing_check_source(struct arena *arena, const char *word);
const char *typing_check_target(struct arena *arena, const char *word);
