#include "wrapper/args/response.h"

#include "cache/util/files.h"

#include <errno.h>

/* gcc gives up at 2000 files. */
enum { MOST_NESTING = 64, MOST_FILES = 1000, SIZE_LIMIT = 128 << 20, MOST_WORDS = 1000 * 1000 };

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
        if (words->count > MOST_WORDS)
            return false;
        char *word = out, quote = 0;
        for (; in < end && (quote || !is_space(*in)); in++) {
            agreed &= *in && *in != '\f' && *in != '\v';
            if (*in == '\\') {
                /* Newer gcc joins lines, and keeps backslashes inside quotes. */
                agreed &= in + 1 < end && in[1] && in[1] != '\n' && quote != '\'' &&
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

static bool read_within_limits(struct arena *arena, const char *path, int depth,
                               struct expansion *result, struct bytes *text) {
    if (result->excess.reason)
        return false;
    if (!read_file(arena, path, SIZE_LIMIT - result->size, text)) {
        /* Such as @rpath/a.dylib: where there is no such file, compilers keep the word. */
        result->is_ambiguous |= errno != ENOENT;
        return errno == EFBIG && refuse(&result->excess, REASON_RESPONSE_FILES, "over 128 MiB");
    }
    if (depth == MOST_NESTING)
        return refuse(&result->excess, REASON_RESPONSE_FILES, "nested over 64 deep");
    if (result->file_count == MOST_FILES)
        return refuse(&result->excess, REASON_RESPONSE_FILES, "over 1,000 of them");
    result->size += text->size;
    *ARENA_PUSH(arena, result->files, result->file_count) =
        (struct response_file){path, digest_of(*text, 0)};
    return true;
}

/* `*seen` counts the words so far, those that name files too. */
static void expand(struct arena *arena, struct strvec words, int depth, size_t *seen,
                   struct expansion *result) {
    if ((*seen += words.count) > MOST_WORDS) {
        refuse(&result->excess, REASON_ARGUMENTS, NULL);
        return;
    }
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        struct strvec inner = {0};
        struct bytes text;
        if (*word == '@' && read_within_limits(arena, word + 1, depth, result, &text)) {
            result->is_ambiguous |= !response_split(arena, text, &inner);
            expand(arena, inner, depth + 1, seen, result);
        } else {
            strvec_push(arena, &result->words, word);
        }
    }
}

struct expansion response_expand(struct arena *arena, struct strvec arguments) {
    struct expansion result = {0};
    size_t seen = 0;
    expand(arena, arguments, 0, &seen, &result);
    result.is_ambiguous |= result.excess.reason != REASON_NONE;
    return result;
}
