/* Splits a source into the preprocessor's tokens. Its continued lines must be joined already.
 *
 * Dialects differ on raw strings and digit separators, and the flags do not always tell which is in
 * use. So a text that has either is read once in each way:
 *
 *     for (struct lexer lexer = lexer_of(text, has_line_comments); lexer_restart(&lexer);)
 *         for (struct token token; (token = lexer_next(&lexer)).kind != TOKEN_END;)
 */
#pragma once

#include "cache/util/buffer.h"

enum token_kind {
    TOKEN_END,
    TOKEN_NEWLINE,
    TOKEN_WORD, /* A name or a number. */
    TOKEN_STRING,
    TOKEN_RAW_STRING,
    TOKEN_OTHER, /* One mark, or a character constant. */
};

/* Small enough to be passed in registers. */
struct token {
    const char *start; /* Of a string, what is between its delimiters. */
    uint32_t size;
    enum token_kind kind;
};

struct lexer {
    const char *text, *at;
    bool has_line_comments;
    unsigned lacks, met; /* What this reading's dialect lacks, and what any reading has met. */
};

/* `text` ends with a NUL. */
struct lexer lexer_of(const char *text, bool has_line_comments);
/* Begins the first reading, or the next. Fails if no other could differ from those so far. */
bool lexer_restart(struct lexer *lexer);
struct token lexer_next(struct lexer *lexer);

static inline struct bytes token_text(struct token token) {
    return (struct bytes){token.start, token.size};
}

static inline bool token_ends_line(struct token token) {
    return token.kind <= TOKEN_NEWLINE;
}

static inline bool token_is_string(struct token token) {
    return token.kind == TOKEN_STRING || token.kind == TOKEN_RAW_STRING;
}

static inline bool token_is_mark(struct token token, char mark) {
    return token.kind == TOKEN_OTHER && *token.start == mark;
}

static inline bool token_is(struct token token, const char *word) {
    return token.kind == TOKEN_WORD && token.size == strlen(word) &&
           !memcmp(token.start, word, token.size);
}

/* The letters, digits and underscores there, which may be none. */
struct bytes token_word_at(const char *at);
bool token_is_any(struct token token, const char *const *words);

/* The lexer stands just after the name in a #define. Passes over the list of parameters, and
 * returns its text, which is empty if there is none. */
struct bytes lexer_take_parameters(struct lexer *lexer);
bool token_is_parameter(const struct lexer *lexer, struct bytes parameters, struct token token);
