#include "cache/config/spelling.h"

#include "cache/util/paths.h"

#include <ctype.h>

enum { LONGEST_NAME = 40, LONGEST_WORD = 16, MOST_DIGITS = 2 };

struct mark {
    const char *typographic;
    char plain;
};

static const struct mark dashes[] = {{"\u2010", '-'}, {"\u2011", '-'}, {"\u2012", '-'},
                                     {"\u2013", '-'}, {"\u2014", '-'}, {"\u2015", '-'},
                                     {"\u2212", '-'}, {"\uff0d", '-'}, {0}};
static const struct mark quotes[] = {{"\u201c", '"'},  {"\u201d", '"'},  {"\u201e", '"'},
                                     {"\u00ab", '"'},  {"\u00bb", '"'},  {"\u2018", '\''},
                                     {"\u2019", '\''}, {"\u201a", '\''}, {0}};

/* Moves `*text` past one character, and returns it in its plain form. */
static char take_plain(const char **text, const struct mark *marks) {
    for (; (unsigned char)**text > '~' && marks->plain; marks++) {
        const char *rest = after_prefix(*text, marks->typographic);
        if (rest) {
            *text = rest;
            return marks->plain;
        }
    }
    return *(*text)++;
}

static const char *made_plain(struct arena *arena, const char *text, const struct mark *marks) {
    char *plain = arena_alloc(arena, strlen(text) + 1), *end = plain;
    while (*text)
        *end++ = take_plain(&text, marks);
    *end = '\0';
    return plain;
}

const char *spelling_plain_dashes(struct arena *arena, const char *text) {
    return made_plain(arena, text, dashes);
}

const char *spelling_plain_quotes(struct arena *arena, const char *text) {
    return made_plain(arena, text, quotes);
}

const char *spelling_unquoted(struct arena *arena, const char *text) {
    bool is_plain = *text == '"' || *text == '\'';
    char quote = take_plain(&text, quotes);
    if (quote != '"' && quote != '\'')
        return NULL;
    /* Between plain quotes, a typographic one is text. */
    const char *last = text + strlen(text);
    for (const char *next = text; *next;) {
        const char *at = next;
        if (take_plain(&next, quotes) == quote && (!is_plain || *at == quote || next == last))
            return next == last ? arena_copy(arena, text, (size_t)(at - text)) : NULL;
    }
    return NULL;
}

/* Returns more than LONGEST_NAME if they do not fit. */
static size_t letters_of(const char *text, char letters[LONGEST_NAME + 1]) {
    size_t count = 0;
    for (; *text && count <= LONGEST_NAME; text++)
        if (isalnum((unsigned char)*text))
            letters[count++] = (char)tolower((unsigned char)*text);
    return count;
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* By the Levenshtein distance. */
bool spelling_resembles(const char *typed, const char *name) {
    char a[LONGEST_NAME + 1], b[LONGEST_NAME + 1];
    size_t a_count = letters_of(typed, a), b_count = letters_of(name, b), row[LONGEST_NAME + 2];
    if (a_count > LONGEST_NAME || b_count > LONGEST_NAME)
        return false;
    for (size_t j = 0; j <= b_count; j++)
        row[j] = j;
    for (size_t i = 0; i < a_count; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b_count; j++) {
            size_t replacing = diagonal + (a[i] != b[j]);
            diagonal = row[j + 1];
            row[j + 1] = least(replacing, least(row[j], row[j + 1]) + 1);
        }
    }
    return row[b_count] <= least(b_count / 4, 2);
}

bool spelling_is_words(const char *text) {
    size_t letters = 0, digits = 0;
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        letters = isalnum(*c) ? letters + 1 : 0;
        digits += isdigit(*c) != 0;
        bool follows_letter = letters > 1;
        if (letters > LONGEST_WORD || digits > MOST_DIGITS || (!letters && !strchr(" _-", *c)) ||
            (follows_letter && isalpha(*c) && (isdigit(c[-1]) || (isupper(*c) && islower(c[-1])))))
            return false;
    }
    return strlen(text) <= LONGEST_NAME;
}
