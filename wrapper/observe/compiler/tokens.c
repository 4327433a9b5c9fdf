#include "wrapper/observe/compiler/tokens.h"

#include "wrapper/args/words.h"

enum feature { RAW_STRINGS = 1, DIGIT_SEPARATORS = 2, ALL_FEATURES = 3 };
enum { LONGEST_DELIMITER = 16 };

struct lexer lexer_of(const char *text, bool has_line_comments) {
    return (struct lexer){text, .has_line_comments = has_line_comments};
}

bool lexer_restart(struct lexer *lexer) {
    if (lexer->at)
        do
            lexer->lacks++;
        while (lexer->lacks <= ALL_FEATURES && (lexer->lacks & ~lexer->met));
    lexer->at = lexer->text;
    return lexer->lacks <= ALL_FEATURES;
}

static bool allows(struct lexer *lexer, enum feature feature) {
    lexer->met |= feature;
    return !(lexer->lacks & feature);
}

struct bytes token_word_at(const char *at) {
    struct bytes word = {at, 0};
    while (is_word(at[word.size]))
        word.size++;
    return word;
}

bool token_is_any(struct token token, const char *const *words) {
    while (*words && !token_is(token, *words))
        words++;
    return *words;
}

static const char *skip_wide(const char *at) {
    while (*at & 0x80)
        at++;
    return at;
}

static const char *skip_space(const struct lexer *lexer, const char *at) {
    for (const char *close;;) {
        if (*at == ' ' || *at == '\t' || *at == '\f' || *at == '\v')
            at++;
        /* A byte-order mark, or a wide space. */
        else if ((*at & 0x80) && (close = skip_wide(at), close[strspn(close, " \t")] == '#'))
            at = close;
        else if (at[0] == '/' && at[1] == '*')
            at = (close = strstr(at + 2, "*/")) ? close + 2 : at + strlen(at);
        else if (at[0] == '/' && at[1] == '/' && lexer->has_line_comments)
            at += strcspn(at, "\n");
        else
            return at;
    }
}

static struct token take(struct lexer *lexer, enum token_kind kind, const char *start,
                         const char *end) {
    lexer->at = end;
    return (struct token){start, (uint32_t)(end - start), kind};
}

/* One that is not closed ends with its line. */
static struct token take_literal(struct lexer *lexer, const char *quote) {
    const char *end = quote + 1;
    while (*end && *end != *quote && *end != '\n')
        end += *end == '\\' && end[1] && end[1] != '\n' ? 2 : 1;
    struct token token = *quote == '"' ? take(lexer, TOKEN_STRING, quote + 1, end)
                                       : take(lexer, TOKEN_OTHER, quote, end);
    lexer->at += *end == *quote;
    return token;
}

static struct token take_raw_string(struct lexer *lexer, const char *quote) {
    size_t length = strcspn(quote + 1, "() \\\t\n");
    if (length > LONGEST_DELIMITER || quote[1 + length] != '(')
        return take_literal(lexer, quote);
    const char *start = quote + length + 2, *end = start;
    while (*end &&
           (*end != ')' || strncmp(end + 1, quote + 1, length) != 0 || end[1 + length] != '"'))
        end++;
    struct token token = take(lexer, TOKEN_RAW_STRING, start, end);
    lexer->at += *end ? length + 2 : 0;
    return token;
}

static struct token take_word(struct lexer *lexer, const char *start) {
    const char *end = start;
    bool is_number = isdigit((unsigned char)*start);
    while (is_word(*end) ||
           (is_number && *end == '\'' && is_word(end[1]) && allows(lexer, DIGIT_SEPARATORS)))
        end++;
    struct token word = take(lexer, TOKEN_WORD, start, end);
    bool is_prefix = *end == '"' && token_is_any(word, STRINGS("R", "LR", "uR", "UR", "u8R"));
    return is_prefix && allows(lexer, RAW_STRINGS) ? take_raw_string(lexer, end) : word;
}

struct token lexer_next(struct lexer *lexer) {
    const char *at = skip_space(lexer, lexer->at);
    if (is_word(*at))
        return take_word(lexer, at);
    /* Not every dialect takes these for letters, so they are no part of the word beside them. */
    if (*at == '$' || (*at & 0x80))
        return take(lexer, TOKEN_WORD, at, skip_wide(at + 1));
    if (*at == '"' || *at == '\'')
        return take_literal(lexer, at);
    return !*at ? take(lexer, TOKEN_END, at, at)
                : take(lexer, *at == '\n' ? TOKEN_NEWLINE : TOKEN_OTHER, at, at + 1);
}

struct bytes lexer_take_parameters(struct lexer *lexer) {
    const char *start = lexer->at;
    for (struct token token = {.kind = TOKEN_WORD}; *start == '(' && !token_is_mark(token, ')');) {
        if (token_ends_line(token = lexer_next(lexer))) {
            lexer->at = start;
            break;
        }
    }
    return (struct bytes){start, (size_t)(lexer->at - start)};
}

bool token_is_parameter(const struct lexer *lexer, struct bytes parameters, struct token token) {
    struct lexer list = *lexer;
    for (list.at = parameters.data; list.at < parameters.data + parameters.size;) {
        struct token name = lexer_next(&list);
        if (name.kind == TOKEN_WORD && name.size == token.size &&
            !memcmp(name.start, token.start, token.size))
            return true;
    }
    return false;
}
