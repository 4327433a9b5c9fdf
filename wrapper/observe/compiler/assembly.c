#include "wrapper/observe/compiler/assembly.h"

#include "wrapper/args/words.h"

#include <ctype.h>

/* Gathers the letters and backslashes of the strings in one parenthesized operand, however they
 * are split, up to the first colon. Returns where it stopped. */
static const char *gather(const char *at, const char *end, struct buffer *letters) {
    bool quoted = false;
    for (int depth = 0; at < end; at++) {
        if (!quoted && *at == '\n' && at + 1 < end && at[1] == '#') {
            const char *next = memchr(at + 1, '\n', (size_t)(end - at - 1));
            at = next ? next - 1 : end - 1;
        } else if (*at == '"') {
            quoted = !quoted;
        } else if (quoted && *at == '\\' && at + 1 < end) {
            if (!strchr("nt\"", *++at))
                buffer_add_char(letters, '\\');
        } else if (quoted) {
            buffer_add_char(letters, (char)tolower((unsigned char)*at));
        } else if (*at == '(') {
            depth++;
        } else if (*at == ';' || *at == ':' || (*at == ')' && --depth <= 0)) {
            break;
        } else if (depth && is_word(*at)) {
            /* A raw string, or a constant expression. */
            buffer_add_char(letters, '\\');
        }
    }
    return at;
}

bool assembly_may_read_files(struct arena *arena, struct bytes preprocessed) {
    const char *start = preprocessed.data, *end = start + preprocessed.size;
    struct buffer letters = {.arena = arena};
    for (const char *at = start; (at = memmem(at, (size_t)(end - at), "asm", 3));) {
        const char *first = at, *last = at + 3;
        while (first > start && first[-1] == '_')
            first--;
        while (last < end && *last == '_')
            last++;
        bool in_path = first > start && (first[-1] == '/' || first[-1] == '"');
        if (in_path || (first > start && is_word(first[-1])) || (last < end && is_word(*last)))
            at = last;
        else
            at = gather(last, end, &letters);
    }
    struct bytes text = buffer_bytes(&letters);
    return bytes_contain(text, "incbin") || bytes_contain(text, ".inc") ||
           bytes_contain(text, "\\") || bytes_contain(preprocessed, ".incbin");
}
