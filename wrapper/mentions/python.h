/* What python.c and python_values.c share. Private: scripts.h is the interface. */
#pragma once

#include "wrapper/mentions/python_tokens.h"
#include "wrapper/mentions/scripts.h"

/* Whether it is a word or a sign that matches one of the patterns. A word or a sign always has a
 * token before it and after it. */
static inline bool token_is(const struct python_token *token, const char *patterns) {
    return (token->kind == TOKEN_WORD || token->kind == TOKEN_SIGN) &&
           word_matches(token->text, patterns);
}

/* Finds which variables the code takes from os.environ, and whether it could show a set's order. */
void python_follow_values(struct script *script);
