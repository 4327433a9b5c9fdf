/* What is worth remembering of a source's text, since finding it takes a look at every token. */
#include "wrapper/observe/compiler/source_text.h"

#include "cache/trace/strip_comments.h"
#include "wrapper/compiler/family.h"
#include "wrapper/observe/compiler/assembly.h"

static const char *const watched[NAME_COUNT] = {"__TIME__", "__DATE__", "__TIMESTAMP__",
                                                "__has_include"};
enum { LONGEST_NAME = 13 };

_Static_assert(sizeof(struct source_traits) <= MEMO_VALUE_SIZE, "they fit a slot");

/* Numbers the pieces of all the names: 254 in all. A piece runs from `start` up to `end`. */
static size_t bit_of(enum watched_name name, size_t start, size_t end) {
    size_t bit = end * (end - 1) / 2 + start;
    for (int before = 0; before < (int)name; before++)
        bit += strlen(watched[before]) * (strlen(watched[before]) + 1) / 2;
    return bit;
}

static bool ends_with_keyword(const char *start, const char *end) {
    FOR_STRINGS (word, STRINGS(" typename", "<typename", " class", "<class", " int", "<int", "(int",
                               " const", "(const", "size_t"))
        if ((size_t)(end - start) >= strlen(word) && after_prefix(end - strlen(word), word))
            return true;
    return false;
}

/* An operand of ## stands beside it, or at one end of a macro's argument or body. Only a macro that
 * expands to nothing may come in between. */
static bool may_be_pasted_on_left(struct bytes text, const char *at) {
    while (at > text.data && isspace((unsigned char)at[-1]))
        at--;
    return at > text.data &&
           (strchr("(),/", at[-1]) || (at - 1 > text.data && after_prefix(at - 2, "##")) ||
            (is_word(at[-1]) && !ends_with_keyword(text.data, at)));
}

static bool may_be_pasted_on_right(const char *at) {
    at += strspn(at, " \t\f\v");
    return !*at || strchr("),#/\n", *at) || is_word(*at);
}

/* The outline keeps some comments. */
static bool is_in_sentence(struct bytes text, struct bytes token) {
    const char *rest = token.data + token.size;
    return (*rest == ' ' && is_word(rest[1])) ||
           (token.data - text.data > 1 && token.data[-1] == ' ' &&
            islower((unsigned char)token.data[-2]));
}

static void add_token(struct source_traits *traits, struct bytes text, struct bytes token) {
    for (int name = 0; name < NAME_COUNT; name++) {
        size_t length = strlen(watched[name]);
        for (size_t start = 0, end = token.size; end <= length; start++, end++) {
            if (watched[name][start] != *token.data ||
                memcmp(watched[name] + start, token.data, token.size) != 0 ||
                (start && !may_be_pasted_on_left(text, token.data)) ||
                (end < length && !may_be_pasted_on_right(token.data + token.size)) ||
                (name == NAME_HAS_INCLUDE && is_in_sentence(text, token)))
                continue;
            size_t bit = bit_of(name, start, end);
            traits->pieces[bit / 64] |= 1ULL << (bit % 64);
        }
    }
}

/* The end of one of its kin counts as the end of __has_include. */
static void add_ending(struct source_traits *traits, struct bytes text, struct bytes token) {
    const char *name = watched[NAME_HAS_INCLUDE];
    FOR_STRINGS (kin, STRINGS("__has_include_next", "__has_embed")) {
        size_t start = strlen(kin) - token.size;
        if (token.size < strlen(kin) && start < strlen(name) &&
            !memcmp(kin + start, token.data, token.size) && !strncmp(kin, name, start) &&
            may_be_pasted_on_left(text, token.data) && !is_in_sentence(text, token)) {
            size_t bit = bit_of(NAME_HAS_INCLUDE, start, strlen(name));
            traits->pieces[bit / 64] |= 1ULL << (bit % 64);
        }
    }
}

void source_traits_mark_pieces(struct bytes text, const char *name, bool *pieces) {
    size_t size = strlen(name);
    for (const char *at = text.data; *at;) {
        size_t length = 0;
        while (is_word(at[length]))
            length++;
        for (size_t start = 0; length && length < size && start + length <= size; start++)
            if (name[start] == *at && !memcmp(name + start, at, length) &&
                (!start || may_be_pasted_on_left(text, at)) &&
                (start + length == size || may_be_pasted_on_right(at + length)))
                pieces[start * size + start + length - 1] = true;
        at += length ? length : 1;
    }
}

/* #pragma GCC dependency, which clang has too. */
static bool compares_dates(struct bytes text) {
    FOR_STRINGS (word, STRINGS("GCC", "clang"))
        for (const char *at = text.data; (at = strstr(at, word)); at++)
            if (after_prefix(source_text_skip(at + strlen(word)), "dependency"))
                return true;
    return false;
}

struct source_traits source_traits_of(struct arena *arena, struct bytes whole) {
    struct source_traits found = {0};
    char *copy = arena_copy(arena, whole.data, whole.size);
    struct bytes text = {copy, outline_text(copy, whole.size)};
    bool is_literal;
    copy[text.size] = '\0';
    for (const char *at = text.data; *at;) {
        size_t length = 0;
        while (is_word(at[length]))
            length++;
        if (length && length <= LONGEST_NAME)
            add_token(&found, text, (struct bytes){at, length});
        if (length && strchr("td", at[length - 1]))
            add_ending(&found, text, (struct bytes){at, length});
        at += length ? length : 1;
    }
    if (bytes_contain(whole, "__has_include") || bytes_contain(whole, "__has_embed"))
        found.traits |= SOURCE_HAS_PROBES;
    if (bytes_contain(text, "system_header"))
        found.traits |= SOURCE_IS_SYSTEM;
    if (bytes_contain(text, "pch_preprocess") || bytes_contain(text, "include_alias") ||
        compares_dates(text))
        found.traits |= SOURCE_IS_UNCLEAR;
    struct strvec names = {0};
    if (!assembly_list_files(arena, assembly_in(arena, text, &is_literal), &names) || names.count ||
        assembly_is_mentioned(text))
        found.traits |= SOURCE_MAY_ASSEMBLE_FILE;
    if (!is_literal)
        found.traits |= SOURCE_COMPUTES_ASSEMBLY;
    return found;
}

void source_traits_add(struct source_traits *sum, const struct source_traits *more) {
    for (size_t i = 0; i < COUNT(sum->pieces); i++)
        sum->pieces[i] |= more->pieces[i];
    sum->traits |= more->traits;
}

bool source_traits_spell(const struct source_traits *traits, enum watched_name name,
                         unsigned fewest, unsigned most) {
    /* For each length of the name's start: a bit for each number of pieces that can make it. */
    unsigned counts[LONGEST_NAME + 1] = {1};
    size_t length = strlen(watched[name]), bit = bit_of(name, 0, 1);
    for (size_t end = 1; end <= length; end++) {
        for (size_t start = 0; start < end; start++, bit++) {
            if (traits->pieces[bit / 64] >> (bit % 64) & 1)
                counts[end] |= counts[start] << 1;
        }
    }
    return counts[length] >> fewest & ((2U << (most - fewest)) - 1);
}
