#include "wrapper/observe/compiler/letters.h"

#include "wrapper/args/words.h"
#include "wrapper/observe/compiler/assembly.h"
#include "wrapper/observe/compiler/source_text.h"

#include <strings.h>

enum { LONGEST_NAME = 20 };

/* Only `count` letters from the `first` have a bit, from `bit` on. The outer underscores need none,
 * since a built-in macro may supply them. Some names share bits, which can only add doubts. */
static const struct name {
    const char *text;
    enum topic topic;
    unsigned first, count, bit;
    bool needs_substitution;
} names[] = {
    {"__DATE__", TOPIC_CLOCK, 2, 4, 0, false},
    {"__TIME__", TOPIC_CLOCK, 2, 4, 4, false},
    {"__TIMESTAMP__", TOPIC_CLOCK, 2, 4, 4, false},
    {"incbin", TOPIC_ASSEMBLY, 0, 6, 8, false},
    {"include", TOPIC_ASSEMBLY, 0, 7, 14, false},
    /* The assembler's own macros can join pieces too. */
    {"altmacro", TOPIC_ASSEMBLY, 0, 8, 21, false},
    {"macro", TOPIC_ASSEMBLY, 0, 5, 24, true},
    {"irpc", TOPIC_ASSEMBLY, 0, 3, 29, true},
    {"irp", TOPIC_ASSEMBLY, 0, 3, 29, true},
    {"dependency", TOPIC_DEPENDENCY, 0, 10, 32, false},
    {"__has_include_next__", TOPIC_PROBE, 2, 9, 42, false},
    {"__has_include__", TOPIC_PROBE, 2, 9, 42, false},
    {"__has_embed", TOPIC_PROBE, 2, 9, 42, false},
};

static uint64_t letters_between(const struct name *name, size_t start, size_t end) {
    uint64_t piece = ((1ULL << end) - (1ULL << start)) >> name->first;
    return (piece & ((1ULL << name->count) - 1)) << name->bit;
}

unsigned letters_topics(uint64_t letters) {
    unsigned topics = 0;
    for (const struct name *name = names; name < names + COUNT(names); name++)
        if (!(letters_between(name, 0, LONGEST_NAME) & ~letters) &&
            (name->topic != TOPIC_ASSEMBLY || (letters & PIECES_HAVE_DOT)) &&
            (!name->needs_substitution || (letters & PIECES_HAVE_SUBSTITUTION)))
            topics |= name->topic;
    return topics;
}

uint64_t letters_of_word(struct bytes word, struct sides sides) {
    uint64_t letters = 0;
    struct token token = {word.data, (uint32_t)word.size, TOKEN_WORD};
    if (word.size > LONGEST_NAME ||
        (*word.data == '_' && token_is_any(token, source_text_probe_words)))
        return 0;
    for (const struct name *name = names; name < names + COUNT(names); name++) {
        for (const char *at = name->text; *at && (sides.left || at == name->text); at++) {
            if ((*at | 0x20) != (*word.data | 0x20) ||
                (word.size > 1 && (at[1] | 0x20) != (word.data[1] | 0x20)) ||
                (name->topic == TOPIC_ASSEMBLY ? strncasecmp : strncmp)(at, word.data, word.size) ||
                (at[word.size] && !sides.right))
                continue;
            size_t start = (size_t)(at - name->text);
            letters |= letters_between(name, start, start + word.size);
        }
    }
    return letters;
}

bool letters_start_directive(struct bytes word) {
    return word.size && (letters_of_word(word, (struct sides){false, true}) & LETTERS_OF_ASSEMBLY);
}

/* In an asm statement, `%` and braces bring in other text. */
static bool joins_assembly(char c) {
    return !c || strchr("{|}%", c);
}

static bool is_leading_dot(const char *text, const char *at) {
    return *at == '.' && (at == text || strchr(" \t\n;:{|}/", at[-1]));
}

/* A string reaches the assembler as it is, and _Pragma makes tokens of it again. */
uint64_t letters_of_string(struct buffer *decoded, struct token token) {
    uint64_t letters = 0;
    decoded->size = 0;
    if (token.kind == TOKEN_RAW_STRING)
        buffer_add(decoded, token.start, token.size);
    else if (!assembly_decode(token_text(token), decoded))
        letters = LETTERS_OF_ASSEMBLY | PIECES_HAVE_DOT;
    const char *text = buffer_text(decoded);
    bool has_call = strchr(text, '(');
    for (const char *at = text; *at;) {
        struct bytes word = token_word_at(at);
        if (!word.size) {
            if ((*at == '\\' && at[1] != '\\' && at[1] != '"') ||
                (*at == '$' && isdigit((unsigned char)at[1])))
                letters |= PIECES_HAVE_SUBSTITUTION;
            if (is_leading_dot(text, at) &&
                (joins_assembly(at[1]) || letters_start_directive(token_word_at(at + 1))))
                letters |= PIECES_HAVE_DOT;
            at++;
            continue;
        }
        char before = at > text ? at[-1] : '\0', after = *(at += word.size);
        if (joins_assembly(before) || is_leading_dot(text, word.data - 1))
            letters |=
                LETTERS_OF_ASSEMBLY & letters_of_word(word, (struct sides){joins_assembly(before),
                                                                           joins_assembly(after)});
        letters |= ~LETTERS_OF_ASSEMBLY & letters_of_word(word, (struct sides){has_call, has_call});
    }
    return letters;
}
