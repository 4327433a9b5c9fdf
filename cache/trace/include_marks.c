#include "cache/trace/include_marks.h"

#include "cache/trace/stamp.h"

#include <ctype.h>

struct cursor {
    const char *at, *end;
};

static bool take(struct cursor *cursor, const char *text) {
    size_t length = strlen(text);
    bool found = (size_t)(cursor->end - cursor->at) >= length && !memcmp(cursor->at, text, length);
    cursor->at += found ? length : 0;
    return found;
}

static int peek(const struct cursor *cursor) {
    return cursor->at < cursor->end ? (unsigned char)*cursor->at : 0;
}

/* Skips blanks, comments and line continuations. */
static void skip_space(struct cursor *cursor) {
    for (;;) {
        if (take(cursor, "/*")) {
            const char *close = memmem(cursor->at, (size_t)(cursor->end - cursor->at), "*/", 2);
            cursor->at = close ? close + 2 : cursor->end;
        } else if (!take(cursor, " ") && !take(cursor, "\t") && !take(cursor, "\\\n") &&
                   !take(cursor, "\\\r\n")) {
            return;
        }
    }
}

static unsigned marks_of_operand(struct cursor cursor) {
    skip_space(&cursor);
    char close = take(&cursor, "\"") ? '"' : take(&cursor, "<") ? '>' : '\0';
    /* A macro, or an absolute path. */
    if (!close || peek(&cursor) == '/')
        return MARK_INCLUDES_ANY_PATH;
    for (; peek(&cursor) && peek(&cursor) != close && peek(&cursor) != '\n'; cursor.at++)
        if (take(&cursor, ".."))
            return MARK_INCLUDES_PARENT;
    return 0;
}

/* What follows `#line`, or `#` if a digit comes next: a number, and perhaps a file's name. No map
 * of a project's folder covers a name under /usr/share, which parser generators write. */
static unsigned marks_of_line(struct cursor cursor, bool expands_macros) {
    skip_space(&cursor);
    while (isdigit(peek(&cursor)))
        cursor.at++;
    take(&cursor, "__LINE__");
    skip_space(&cursor);
    bool is_macro = expands_macros && (isalpha(peek(&cursor)) || peek(&cursor) == '_');
    return is_macro || (!take(&cursor, "\"/usr/share/") && take(&cursor, "\"/")) ? MARK_NAMES_FILE
                                                                                 : 0;
}

static bool take_word(struct cursor *cursor, const char *word) {
    struct cursor after = *cursor;
    bool found = take(&after, word) && !isalnum(peek(&after)) && peek(&after) != '_';
    cursor->at = found ? after.at : cursor->at;
    return found;
}

static unsigned marks_of_directive(struct cursor cursor) {
    skip_space(&cursor);
    bool is_line = take_word(&cursor, "line");
    if (is_line || isdigit(peek(&cursor)))
        return marks_of_line(cursor, is_line);
    bool includes = take_word(&cursor, "include") || take_word(&cursor, "include_next") ||
                    take_word(&cursor, "import");
    return includes ? marks_of_operand(cursor) : 0;
}

/* A directive starts its line, perhaps after a comment or a byte-order mark. */
static bool starts_line(struct bytes text, const char *at) {
    while (at > text.data && (at[-1] == ' ' || at[-1] == '\t' || at[-1] == '\f' || at[-1] == '\v'))
        at--;
    return at == text.data || at[-1] == '\n' || at[-1] == '\r' || at[-1] == '\xbf' ||
           (at[-1] == '/' && at - 1 > text.data && at[-2] == '*');
}

/* Whether `at` is in a `#define`, and is not the name that is being defined. */
static bool is_in_macro_body(struct bytes text, const char *at) {
    struct cursor line = {at, at};
    while (line.at > text.data &&
           (line.at[-1] != '\n' || (line.at - 1 > text.data && line.at[-2] == '\\')))
        line.at--;
    skip_space(&line);
    if (!take(&line, "#"))
        return false;
    skip_space(&line);
    if (!take_word(&line, "define"))
        return false;
    skip_space(&line);
    return line.at < at;
}

static unsigned marks_of_has_include(struct bytes text, const char *at, struct cursor cursor) {
    take(&cursor, "_next");
    skip_space(&cursor);
    if (!take(&cursor, "("))
        return is_in_macro_body(text, at) ? MARK_SEEKS_ANY_PATH : 0;
    /* As in `#define __has_include(x) 0`. */
    struct cursor rest = cursor;
    while (isalnum(peek(&rest)) || peek(&rest) == '_')
        rest.at++;
    return !take(&rest, ") 0") && marks_of_operand(cursor) ? MARK_SEEKS_ANY_PATH : 0;
}

static const char *find(struct bytes text, const char *from, const char *phrase) {
    return find_text(from, text.data + text.size, phrase);
}

unsigned includes_marks(struct bytes text) {
    static const char *const hash_signs[] = {"#", "%:", "?\?="};
    const char *end = text.data + text.size;
    unsigned marks = bytes_contain(text, "system_header") ? MARK_SYSTEM_HEADER : 0;
    for (size_t i = 0; i < COUNT(hash_signs); i++)
        for (const char *at = text.data; (at = find(text, at, hash_signs[i])); at++)
            if (starts_line(text, at))
                marks |= marks_of_directive((struct cursor){at + strlen(hash_signs[i]), end});
    for (const char *at = text.data; (at = find(text, at, "__has_include")); at++)
        marks |= marks_of_has_include(text, at, (struct cursor){at + strlen("__has_include"), end});
    return marks;
}
