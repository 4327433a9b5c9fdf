#include "wrapper/observe/compiler/assembly.h"

#include "wrapper/args/words.h"
#include "wrapper/compiler/family.h"
#include "wrapper/observe/compiler/tokens.h"

#include <stdlib.h>

/* `at` follows a backslash. `*value` is -1 if it is not known. */
static const char *take_escape(const char *at, long *value) {
    char digits[9] = "";
    bool is_octal = *at >= '0' && *at <= '7';
    size_t most = is_octal ? 3 : *at == 'u' ? 4 : 8;
    if (strchr("xuUoN", *at) && at[1] == '{') {
        *value = -1;
        return at + 1;
    }
    if (!is_octal && !strchr("xuU", *at)) {
        *value = strchr("nrfv", *at) ? '\n' : *at == 't' ? '\t' : (unsigned char)*at;
        return at + 1;
    }
    bool is_endless = *at == 'x';
    size_t length = strspn(at += !is_octal, is_octal ? "01234567" : "0123456789abcdefABCDEF");
    length = is_endless || length < most ? length : most;
    size_t kept = length < most ? length : most;
    memcpy(digits, at + length - kept, kept);
    *value = strtol(digits, NULL, is_octal ? 8 : 16);
    *value = is_octal || is_endless ? *value & UINT8_MAX : *value > INT8_MAX ? '?' : *value;
    return at + length;
}

bool assembly_decode(struct bytes string, struct buffer *text) {
    const char *end = string.data + string.size;
    bool is_known = true;
    for (const char *at = string.data; at < end;) {
        const char *escape = memchr(at, '\\', (size_t)(end - at - 1));
        long value;
        buffer_add(text, at, (size_t)((escape ? escape : end) - at));
        if (!escape)
            break;
        at = take_escape(escape + 1, &value);
        is_known &= value >= 0;
        buffer_add_char(text, (char)(value < 0 ? '\\' : value ? value : ' '));
    }
    return is_known;
}

/* Passes over line breaks, and the lines by which preprocessed text names its files. */
static struct token next_token(struct lexer *lexer) {
    struct token token;
    while ((token = lexer_next(lexer)).kind == TOKEN_NEWLINE)
        if (after_prefix(lexer->at, "# ") && isdigit((unsigned char)lexer->at[2]))
            lexer->at += strcspn(lexer->at, "\n");
    return token;
}

struct source_strings assembly_strings_of(struct arena *arena, const char *source) {
    struct buffer assembly = {.arena = arena}, others = assembly;
    enum { OUTSIDE, AFTER_KEYWORD, INSIDE } place = OUTSIDE;
    bool is_computed = false, follows_string = false;
    for (struct lexer lexer = lexer_of(source, false); lexer_restart(&lexer);) {
        for (struct token token; (token = next_token(&lexer)).kind != TOKEN_END;) {
            struct buffer *text = place == INSIDE ? &assembly : &others;
            bool is_string = token_is_string(token);
            if (token.kind == TOKEN_STRING)
                assembly_decode(token_text(token), text);
            else if (is_string)
                buffer_add(text, token.start, token.size);
            else if (follows_string)
                buffer_add_char(text, '\n');
            is_computed |= place == INSIDE && !follows_string && token_is_mark(token, '(');
            follows_string = is_string;
            if (token_is(token, "asm") || token_is(token, "__asm") || token_is(token, "__asm__"))
                place = AFTER_KEYWORD;
            else if (token.kind == TOKEN_OTHER)
                place = place == AFTER_KEYWORD && token_is_mark(token, '(') ? INSIDE : OUTSIDE;
        }
    }
    return (struct source_strings){
        {buffer_text(&assembly), assembly.size}, {buffer_text(&others), others.size}, is_computed};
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

bool assembly_has_directive(struct bytes text) {
    for (const char *at = text.data; (at = strchr(at, '.'));) {
        at++;
        size_t length = is_at(at, "incbin")    ? strlen("incbin")
                        : is_at(at, "include") ? strlen("include")
                                               : 0;
        const char *operand = at + length + strspn(at + length, " \t");
        if (length && (*operand == '"' || *operand == '\\'))
            return true;
    }
    return false;
}

static bool has_any_directive(struct bytes assembly, const char *const *words) {
    for (const char *at = assembly.data; (at = strchr(at, '.')); at++)
        FOR_STRINGS (word, words)
            if (is_at(at + 1, word))
                return true;
    return false;
}

/* Whether the words of the text cover each letter of the name. */
static bool has_pieces(struct bytes assembly, const char *name) {
    unsigned letters = 0;
    for (const char *at = assembly.data; *at; at++) {
        if (at > assembly.data && is_word(at[-1]))
            continue;
        for (size_t start = 0; name[start]; start++) {
            size_t length = shared_length(at, name + start);
            letters |= is_word(at[length]) ? 0 : ((1U << length) - 1) << start;
        }
    }
    return letters == (1U << strlen(name)) - 1;
}

/* One of the assembler's macros joins its arguments, and the first of them would have the dot. */
static bool macros_may_make_directive(struct bytes assembly) {
    bool has_dot = false;
    if (!has_any_directive(assembly, STRINGS("macro", "irp", "irpc")))
        return false;
    for (const char *at = assembly.data; (at = strchr(at, '.')); at++) {
        size_t binary = shared_length(at + 1, "incbin"), textual = shared_length(at + 1, "include");
        size_t length = binary > textual ? binary : textual;
        if ((at > assembly.data && is_word(at[-1])) || !strchr(" \t\n,;\">", at[1 + length]) ||
            is_at(at + 1, "incbin") || is_at(at + 1, "include"))
            continue;
        if (length)
            return true;
        has_dot = true;
    }
    return has_dot && (has_pieces(assembly, "incbin") || has_pieces(assembly, "include"));
}

bool assembly_list_files(struct arena *arena, struct bytes assembly, struct strvec *names) {
    size_t count = names->count;
    for (const char *at = assembly.data; *at; at++) {
        bool has_dot = at > assembly.data && at[-1] == '.';
        bool starts_word = at == assembly.data || !is_word(at[-1]);
        size_t binary = shared_length(at, "incbin"), textual = shared_length(at, "include");
        size_t length = binary > textual ? binary : textual;
        /* One of the assembler's macros may supply the rest, or pass the name on. */
        if (has_dot && at[length] && strchr("\\{&$%", at[length]) &&
            (at - 1 == assembly.data || isspace((unsigned char)at[-2]) || strchr(";:", at[-2])))
            return false;
        if (!starts_word || !(is_at(at, "incbin") || (has_dot && is_at(at, "include"))))
            continue;
        const char *name = at + length + strspn(at + length, " \t");
        size_t size = *name == '"' ? strcspn(name + 1, "\"\\%{$\n") : 0;
        if (!has_dot || !size || name[size + 1] != '"')
            return false;
        strvec_push(
            arena, names,
            arena_format(arena, "%c%.*s", binary > textual ? 'b' : 'i', (int)size, name + 1));
    }
    /* With .altmacro, a parameter is replaced even in a string, and needs no backslash. */
    return !macros_may_make_directive(assembly) &&
           (names->count == count || !has_any_directive(assembly, STRINGS("altmacro")));
}
