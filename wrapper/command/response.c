#include "wrapper/command/response.h"

#include "cache/util/files.h"

#include <errno.h>

/* gcc gives up at 2000 files. */
enum { MOST_NESTING = 64, MOST_FILES = 1000, SIZE_LIMIT = 256 << 20, MOST_WORDS = 4 << 20 };

static bool is_space(char c) {
    return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

bool response_split(struct arena *arena, struct bytes text, struct strvec *words) {
    const char *in = text.data, *end = in + text.size;
    char *out = arena_alloc(arena, text.size + 1);
    /* Only clang knows byte-order marks; only gcc splits at \f and \v, and stops at a NUL. */
    bool agreed = !text.size || (unsigned char)*in < 0xef;
    while (in < end) {
        if (is_space(*in)) {
            in++;
            continue;
        }
        char *word = out, quote = 0;
        for (; in < end && (quote || !is_space(*in)); in++) {
            agreed &= *in && *in != '\f' && *in != '\v';
            if (*in == '\\') {
                /* Newer gcc joins lines, and keeps backslashes inside quotes. */
                agreed &= in + 1 < end && in[1] != '\n' && quote != '\'' &&
                          (!quote || in[1] == '"' || in[1] == '\\');
                if (in + 1 < end)
                    *out++ = *++in;
            } else if (quote ? *in == quote : *in == '"' || *in == '\'') {
                quote = (char)(quote ? 0 : *in);
            } else {
                *out++ = *in;
            }
        }
        agreed &= !quote && out > word;
        *out++ = '\0';
        strvec_push(arena, words, word);
    }
    return agreed;
}

struct bytes response_join(struct arena *arena, struct strvec words) {
    struct buffer text = {.arena = arena};
    for (size_t i = 0; i < words.count; i++) {
        buffer_add_char(&text, '"');
        for (const char *c = words.items[i]; *c; c++) {
            if (*c == '"' || *c == '\\')
                buffer_add_char(&text, '\\');
            buffer_add_char(&text, *c);
        }
        buffer_add_text(&text, "\"\n");
    }
    return buffer_bytes(&text);
}

static void expand(struct arena *arena, struct strvec words, int depth, struct expansion *result) {
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        struct bytes text;
        errno = 0;
        if (*word == '@' && depth < MOST_NESTING && result->file_count < MOST_FILES &&
            result->words.count < MOST_WORDS && read_file(arena, word + 1, SIZE_LIMIT, &text)) {
            struct strvec inner = {0};
            *ARENA_PUSH(arena, result->files, result->file_count) =
                (struct response_file){word + 1, digest_of(text, 0)};
            result->doubtful |= !response_split(arena, text, &inner);
            expand(arena, inner, depth + 1, result);
        } else {
            /* Such as @rpath/a.dylib: where there is no such file, compilers keep the word. */
            result->doubtful |= *word == '@' && errno != ENOENT;
            strvec_push(arena, &result->words, word);
        }
    }
}

struct expansion response_expand(struct arena *arena, struct strvec arguments) {
    struct expansion result = {0};
    expand(arena, arguments, 0, &result);
    return result;
}
