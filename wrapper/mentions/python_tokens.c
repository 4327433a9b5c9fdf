#include "wrapper/mentions/python_tokens.h"

#include "wrapper/mentions/mentions.h"

struct splitter {
    struct arena *arena;
    struct python_token *tokens;
    size_t count;
    struct bytes *fields; /* The code in f-strings, still to be split. */
    size_t field_count;
};

static void add(struct splitter *splitter, struct python_token token) {
    *ARENA_PUSH(splitter->arena, splitter->tokens, splitter->count) = token;
}

/* Returns where the string ends. In an f-string, the same quotes may recur inside braces. */
static const char *take_string(struct splitter *splitter, const char *at, const char *end,
                               bool has_fields) {
    const char *quote = at, *field = NULL;
    size_t width = end - at > 2 && at[1] == *at && at[2] == *at ? 3 : 1, depth = 0;
    for (at += width; at < end; at++) {
        if (!depth && (size_t)(end - at) >= width && !memcmp(at, quote, width))
            break;
        if (!depth && at + 1 < end &&
            (*at == '\\' ? at[1] != '{' : has_fields && *at == '{' && at[1] == '{'))
            at++;
        else if (has_fields && *at == '{' && !depth++)
            field = at + 1;
        else if (depth && *at == '}' && !--depth)
            *ARENA_PUSH(splitter->arena, splitter->fields, splitter->field_count) =
                (struct bytes){field, (size_t)(at - field)};
    }
    if (depth)
        *ARENA_PUSH(splitter->arena, splitter->fields, splitter->field_count) =
            (struct bytes){field, (size_t)(end - field)};
    add(splitter,
        (struct python_token){TOKEN_STRING, {quote + width, (size_t)(at - quote) - width}});
    return at < end ? at + width : end;
}

static bool is_quote(char c) {
    return c == '"' || c == '\'';
}

static void split(struct splitter *splitter, struct bytes text, bool has_comments) {
    const char *end = text.data + text.size;
    size_t depth = 0;
    add(splitter, (struct python_token){TOKEN_END, {"", 0}});
    for (const char *at = text.data; at < end;) {
        struct bytes word = word_at(at, end);
        if (word.size <= 2 && at + word.size < end && is_quote(at[word.size]) &&
            strspn(at, "rRbBuUfFtT") >= word.size) {
            at = take_string(splitter, at + word.size, end, strcspn(at, "fFtT") < word.size);
        } else if (word.size) {
            add(splitter, (struct python_token){TOKEN_WORD, word});
            at += word.size;
        } else if (*at == '#' && has_comments) {
            at += strcspn(at, "\n");
        } else if (*at == '\\') {
            at += at[1] == '\r' ? 3 : 2;
        } else {
            depth += *at == '(' || *at == '[' || *at == '{';
            depth -= depth && (*at == ')' || *at == ']' || *at == '}');
            if (!depth && (*at == '\n' || *at == ';'))
                add(splitter, (struct python_token){TOKEN_END, {"", 0}});
            else if (*at > ' ')
                add(splitter, (struct python_token){TOKEN_SIGN, {at, 1}});
            at++;
        }
    }
    add(splitter, (struct python_token){TOKEN_END, {"", 0}});
}

void python_split(struct arena *arena, struct bytes text, struct python_token **tokens,
                  size_t *count) {
    struct splitter splitter = {.arena = arena, .tokens = *tokens, .count = *count};
    split(&splitter, text, true);
    for (size_t i = 0; i < splitter.field_count; i++)
        split(&splitter, splitter.fields[i], false);
    *tokens = splitter.tokens;
    *count = splitter.count;
}
