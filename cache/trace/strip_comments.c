#include "cache/trace/strip_comments.h"

#include <stdbool.h>
#include <string.h>

/* gcc stops tracking columns on very long lines. */
enum { LONGEST_COMMENT_LINE = 1000 };

/* The outline is never longer than what has been read, so `out` trails `in`. */
struct scanner {
    const char *in, *end;
    char *start, *out;
    char *last_token_end; /* In the outline. */
    char *line_token_end; /* The same, or the start of the line if it has no token yet. */
    bool line_has_text, in_directive;
};

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

static bool is_word(char c) {
    return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_';
}

static char peek(const struct scanner *s, const char *at) {
    return at < s->end ? *at : '\0';
}

static void keep(struct scanner *s, const char *until) {
    size_t size = (size_t)(until - s->in);
    memmove(s->out, s->in, size);
    s->in = until;
    s->last_token_end = s->line_token_end = s->out += size;
    s->line_has_text = true;
}

static void end_line(struct scanner *s) {
    s->out = s->line_token_end;
    *s->out++ = '\n';
    s->line_token_end = s->out;
    s->line_has_text = false;
    s->in++;
}

/* Whether a backslash or a trigraph here could join this line to the next. */
static bool may_splice(const struct scanner *s, const char *at) {
    if (*at == '?')
        return peek(s, at + 1) == '?' && peek(s, at + 2) == '/';
    if (*at != '\\')
        return false;
    for (at++; is_blank(peek(s, at)) || peek(s, at) == '\f' || peek(s, at) == '\v';)
        at++;
    return at == s->end || *at == '\n' || *at == '\r';
}

static bool is_lone_return(const struct scanner *s, const char *at) {
    return *at == '\r' && peek(s, at + 1) != '\n';
}

static bool is_fall(const struct scanner *s, const char *at) {
    return (*at | 0x20) == 'f' && (peek(s, at + 1) | 0x20) == 'a' &&
           (peek(s, at + 2) | 0x20) == 'l' && (peek(s, at + 3) | 0x20) == 'l';
}

/* Finds the end of the comment at `in`, or returns NULL if that is in doubt. */
static const char *measure_comment(const struct scanner *s, bool *matters) {
    bool block = s->in[1] == '*';
    const char *line = s->in;
    for (const char *at = s->in + 2; at < s->end; at++) {
        unsigned char c = (unsigned char)*at;
        if (block && c == '*' && peek(s, at + 1) == '/')
            return at + 2;
        if (c == '\n' && !block)
            return at;
        if (may_splice(s, at) || is_lone_return(s, at))
            return NULL;
        line = c == '\n' ? at : line;
        *matters |= c >= 0x7f || (c < ' ' && c != '\n' && c != '\t' && c != '\r') ||
                    (c == '/' && peek(s, at + 1) == '*') || (c == '?' && peek(s, at + 1) == '?') ||
                    is_fall(s, at) || at - line > LONGEST_COMMENT_LINE;
    }
    return NULL;
}

static void blank_comment(struct scanner *s, const char *end) {
    while (s->in < end) {
        char c = *s->in;
        if (c == '\n') {
            end_line(s);
            continue;
        }
        bool first = !s->line_has_text && !is_blank(c) && c != '\r';
        *s->out++ = (char)(first ? '\1' : c == '\t' ? '\t' : ' ');
        s->in++;
        if (first) {
            s->line_has_text = true;
            s->line_token_end = s->out;
        }
    }
}

static bool scan_comment(struct scanner *s) {
    bool matters = false;
    const char *end = measure_comment(s, &matters);
    if (!end)
        return false;
    /* A newline inside a comment does not end a directive, nor let a new one start. */
    if (memchr(s->in, '\n', (size_t)(end - s->in))) {
        const char *rest = end;
        while (is_blank(peek(s, rest)) || peek(s, rest) == '\r')
            rest++;
        matters |= s->in_directive || (rest < s->end && *rest != '\n');
    }
    if (matters)
        keep(s, end);
    else
        blank_comment(s, end);
    return true;
}

static bool holds_comment_mark(const char *from, const char *to) {
    for (; from + 1 < to; from++)
        if (from[0] == '/' && (from[1] == '/' || from[1] == '*'))
            return true;
    return false;
}

static bool scan_literal(struct scanner *s) {
    char quote = *s->in,
         before = s->out == s->line_token_end && s->out > s->start ? s->out[-1] : ' ';
    const char *at = s->in + 1;
    bool has_escape = false;
    /* Raw strings and digit separators. */
    if (quote == '"' ? before == 'R' : is_word(before) && !strchr("LuU", before))
        return false;
    for (; at < s->end && *at != quote && *at != '\n'; at++) {
        if (may_splice(s, at) || is_lone_return(s, at))
            return false;
        has_escape |= *at == '\\' && peek(s, at + 1) == '"';
        at += *at == '\\';
        if (at < s->end && at[-1] == '\\' && may_splice(s, at))
            return false;
    }
    bool closed = at < s->end && *at == quote;
    at = at < s->end ? at + closed : s->end;
    /* In a header name a backslash escapes nothing. */
    if ((!closed || (has_escape && s->in_directive)) && holds_comment_mark(s->in, at))
        return false;
    keep(s, at);
    return true;
}

/* In a directive, <...> may be a header name, in which nothing is special. */
static bool scan_angle(struct scanner *s) {
    const char *at = s->in;
    bool special = false;
    for (; at < s->end && *at != '>' && *at != '\n'; at++)
        special |= *at == '"' || *at == '\'';
    if (peek(s, at) == '>' && (special || holds_comment_mark(s->in, at)))
        return false;
    keep(s, s->in + 1);
    return true;
}

static bool scan_splice(struct scanner *s) {
    const char *newline = memchr(s->in, '\n', (size_t)(s->end - s->in));
    char before = s->out == s->line_token_end && s->out > s->start ? s->out[-1] : ' ';
    if (*s->in == '?' || !newline || newline - s->in > 1 + (s->in[1] == '\r') || before == '/' ||
        (is_word(before) && (peek(s, newline + 1) == '"' || peek(s, newline + 1) == '\'')))
        return false;
    keep(s, newline + 1);
    return true;
}

/* Returns false if the rest must be kept whole. */
static bool scan_next(struct scanner *s) {
    char c = *s->in, next = peek(s, s->in + 1);
    if (is_word(c)) {
        const char *at = s->in;
        while (is_word(peek(s, at)))
            at++;
        keep(s, at);
    } else if (is_blank(c) || (c == '\r' && next == '\n')) {
        *s->out++ = *s->in++;
    } else if (c == '\n') {
        end_line(s);
        s->in_directive = false;
    } else if (c == '/' && (next == '/' || next == '*')) {
        return scan_comment(s);
    } else if (c == '"' || c == '\'') {
        return scan_literal(s);
    } else if (c == '<' && s->in_directive) {
        return scan_angle(s);
    } else if (may_splice(s, s->in)) {
        return scan_splice(s);
    } else if (c == '\r' || c == '\\' || (c == '?' && next == '?') || (unsigned char)c <= 1) {
        return false;
    } else {
        s->in_directive |= c == '#' || (c == '%' && next == ':');
        keep(s, s->in + 1);
    }
    return true;
}

size_t outline_text(char *text, size_t size) {
    /* Compilers may warn of a missing last newline. */
    if (!size || text[size - 1] != '\n')
        return size;
    struct scanner s = {text, text + size, text, text, text, text, false, false};
    while (s.in < s.end)
        if (!scan_next(&s)) {
            keep(&s, s.end);
            return (size_t)(s.out - text);
        }
    /* Trailing blank lines and comments move no token. */
    size_t kept = (size_t)(s.last_token_end - text);
    if (kept < size)
        text[kept++] = '\n';
    return kept;
}
