/* Small helpers for lists of words, and for the words in a text. */
#pragma once

#include "cache/util/paths.h"

#include <ctype.h>

/* A list of strings that ends with NULL. */
#define STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define WORDS(arena, ...) strvec_of(arena, STRINGS(__VA_ARGS__))
#define ADD_WORDS(arena, list, ...) strvec_extend(arena, list, WORDS(arena, __VA_ARGS__))

/* Whether it may be part of an identifier. */
static inline bool is_word(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static inline size_t count_matching(struct strvec words, const char *patterns) {
    size_t count = 0;
    for (size_t i = 0; i < words.count; i++)
        count += matches_any(words.items[i], patterns);
    return count;
}

static inline size_t count_containing(struct strvec words, const char *text) {
    size_t count = 0;
    for (size_t i = 0; i < words.count; i++)
        count += strstr(words.items[i], text) != NULL;
    return count;
}
