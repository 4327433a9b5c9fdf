#include "wrapper/observe/compiler/assembly.h"

#include "wrapper/args/words.h"

#include <stdlib.h>

/* `at` follows a backslash. */
static const char *take_escape(const char *at, struct buffer *text) {
    char *end = (char *)at + 1, digits[4] = "";
    long value = *at == 'n' ? '\n' : *at == 't' ? '\t' : *at;
    if (*at == 'x') {
        value = strtol(at + 1, &end, 16);
    } else if (*at >= '0' && *at <= '7') {
        size_t length = strspn(at, "01234567");
        memcpy(digits, at, length < 3 ? length : 3);
        value = strtol(digits, NULL, 8);
        end = (char *)at + strlen(digits);
    } else if (strchr("uUoN", *at)) {
        buffer_add_char(text, '\\');
    }
    buffer_add_char(text, (char)((char)value ? value : ' '));
    return end;
}

/* Skips white space, and the lines by which preprocessed text names its files. */
static const char *skip_space(const char *at) {
    for (;; at++) {
        if (*at == '\n' && at[1] == '#' && at[2] == ' ' && isdigit((unsigned char)at[3]))
            at += strcspn(at + 1, "\n");
        else if (!isspace((unsigned char)*at))
            return at;
    }
}

/* Takes the strings of one statement, however they are split. Returns whether that is all of it. */
static bool take_statement(struct arena *arena, const char *at, struct buffer *text) {
    for (size_t length; *(at = skip_space(at)) != '('; at += length) {
        for (length = 0; is_word(at[length]);)
            length++;
        if (!length || !matches_any(arena_copy(arena, at, length), "*volatile* *inline* goto"))
            return false;
    }
    for (at++; *(at = skip_space(at)) == '"'; at += *at == '"') {
        for (at++; *at && *at != '"' && *at != '\n';) {
            if (*at == '\\' && at[1])
                at = take_escape(at + 1, text);
            else
                buffer_add_char(text, *at++);
        }
    }
    buffer_add_char(text, '\n');
    return *at == ':' || *at == ')';
}

struct bytes assembly_in(struct arena *arena, struct bytes source, bool *is_literal) {
    const char *start = source.data, *end = start + source.size;
    struct buffer text = {.arena = arena};
    *is_literal = true;
    for (const char *at = start; (at = find_text(at, end, "asm")); at++) {
        const char *first = at, *last = at + strlen("asm");
        while (first > start && first[-1] == '_')
            first--;
        last += strspn(last, "_");
        bool is_in_name = (first > start && (is_word(first[-1]) || strchr("/\"", first[-1]))) ||
                          is_word(*last) || (*last && strchr("/-.", *last));
        if (!is_in_name && !take_statement(arena, last, &text))
            *is_literal = false;
    }
    return (struct bytes){buffer_text(&text), text.size};
}

/* The length of the part of `word` that the text starts with. */
static size_t shared_length(const char *at, const char *word) {
    size_t length = 0;
    while (word[length] && tolower((unsigned char)at[length]) == word[length])
        length++;
    return length;
}

static bool is_at(const char *at, const char *word) {
    return !word[shared_length(at, word)] && !is_word(at[strlen(word)]);
}

bool assembly_is_mentioned(struct bytes text) {
    for (const char *at = text.data; (at = strpbrk(at, "iI")); at++)
        if (is_at(at, "incbin") || (at > text.data && at[-1] == '.' && is_at(at, "include")))
            return true;
    return false;
}

size_t assembly_count_directives(struct bytes text) {
    size_t count = 0;
    for (const char *at = text.data; (at = strchr(at, '.'));) {
        at++;
        size_t length = is_at(at, "incbin")    ? strlen("incbin")
                        : is_at(at, "include") ? strlen("include")
                                               : 0;
        const char *operand = at + length + strspn(at + length, " \t");
        count += length && (*operand == '"' || *operand == '\\');
    }
    return count;
}

bool assembly_list_files(struct arena *arena, struct bytes assembly, struct strvec *names) {
    for (const char *at = assembly.data; *at; at++) {
        bool has_dot = at > assembly.data && at[-1] == '.';
        bool starts_word = at == assembly.data || !is_word(at[-1]);
        size_t binary = shared_length(at, "incbin"), textual = shared_length(at, "include");
        size_t length = binary > textual ? binary : textual;
        /* One of the assembler's macros may supply the rest, or pass the name on. */
        if (has_dot && at[length] && strchr("\\{&", at[length]) &&
            (at - 1 == assembly.data || isspace((unsigned char)at[-2]) || strchr(";:", at[-2])))
            return false;
        if (!starts_word || !(is_at(at, "incbin") || (has_dot && is_at(at, "include"))))
            continue;
        const char *name = at + length + strspn(at + length, " \t");
        size_t size = *name == '"' ? strcspn(name + 1, "\"\\%{\n") : 0;
        if (!has_dot || !size || name[size + 1] != '"')
            return false;
        strvec_push(
            arena, names,
            arena_format(arena, "%c%.*s", binary > textual ? 'b' : 'i', (int)size, name + 1));
    }
    return true;
}
