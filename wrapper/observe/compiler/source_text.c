#include "wrapper/observe/compiler/source_text.h"

#include "wrapper/compiler/family.h"

const char *const source_text_probe_words[] = {"__has_include",   "__has_include_next",
                                               "__has_include__", "__has_include_next__",
                                               "__has_embed",     NULL};

static bool is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\f' || c == '\v';
}

/* Writes `with` over each `what`, which is at least as long. */
static size_t replace_each(char *text, size_t size, const char *what, char with) {
    const char *end = text + size, *from = text;
    char *to = text;
    for (const char *at; (at = find_text(from, end, what)); from = at + strlen(what)) {
        memmove(to, from, (size_t)(at - from));
        to += at - from;
        *to++ = with;
    }
    memmove(to, from, (size_t)(end - from) + 1);
    return (size_t)(to - text) + (size_t)(end - from);
}

/* Compilers allow blanks between the backslash and the end of the line. */
static size_t join_lines(char *text, size_t size) {
    const char *end = text + size, *from = text;
    char *to = text;
    for (const char *at = text; (at = memchr(at, '\\', (size_t)(end - at)));) {
        const char *after = ++at;
        while (is_blank(*after))
            after++;
        if (*after != '\n')
            continue;
        memmove(to, from, (size_t)(at - 1 - from));
        to += at - 1 - from;
        at = from = after + 1;
    }
    memmove(to, from, (size_t)(end - from) + 1);
    return (size_t)(to - text) + (size_t)(end - from);
}

static size_t simplify(char *text, size_t size) {
    for (char *at = text; (at = memchr(at, '\0', size - (size_t)(at - text)));)
        *at = ' ';
    if (memchr(text, '\r', size))
        size = replace_each(text, replace_each(text, size, "\r\n", '\n'), "\r", '\n');
    return join_lines(text, size);
}

/* Whether digraphs and trigraphs count depends on the flags, so both readings are kept. */
static struct bytes normalize(struct arena *arena, struct bytes given) {
    struct bytes text = {given.data, simplify((char *)given.data, given.size)};
    if (!bytes_contain(text, "%:") && !bytes_contain(text, "?\?=") && !bytes_contain(text, "?\?/"))
        return text;
    char *both = arena_alloc(arena, 2 * text.size + 2), *second = both + text.size + 1;
    memcpy(both, text.data, text.size);
    both[text.size] = '\n';
    memcpy(second, text.data, text.size);
    size_t size = join_lines(second, replace_each(second, text.size, "?\?/", '\\'));
    size = replace_each(second, replace_each(second, size, "?\?=", '#'), "%:", '#');
    return (struct bytes){both, text.size + 1 + size};
}

const char *source_text_skip(const char *at) {
    for (;;) {
        while (is_blank(*at))
            at++;
        const char *close = at[0] == '/' && at[1] == '*' ? strstr(at + 2, "*/") : NULL;
        if (!close)
            return at;
        at = close + 2;
    }
}

/* gcc takes a dollar sign, and anything outside ASCII, for a letter. */
static size_t word_length(const char *at) {
    size_t length = 0;
    while (is_word(at[length]) || at[length] == '$' || (at[length] & 0x80))
        length++;
    return length;
}

static bool is(struct bytes word, const char *text) {
    return word.size == strlen(text) && !memcmp(word.data, text, word.size);
}

static struct bytes word_at(const char *at) {
    at = source_text_skip(at);
    return (struct bytes){at, word_length(at)};
}

static const char *after(struct bytes word) {
    return source_text_skip(word.data + word.size);
}

const char *source_text_operand(struct arena *arena, const char *at, struct directive *directive) {
    bool is_literal = *at == '"' || *at == '<';
    size_t length = is_literal ? strcspn(at + 1, *at == '"' ? "\"\n" : ">\n") : word_length(at);
    directive->name = arena_copy(arena, at + is_literal, length);
    directive->operand = !length || (is_literal && (!at[length + 1] || at[length + 1] == '\n'))
                             ? OPERAND_UNCLEAR
                         : *at == '"' ? OPERAND_QUOTED
                         : *at == '<' ? OPERAND_ANGLED
                                      : OPERAND_MACRO;
    return directive->operand == OPERAND_UNCLEAR ? at : at + length + (is_literal ? 2 : 0);
}

/* A directive starts its line, perhaps after a comment, a byte-order mark or a wide space. */
static bool starts_directive(struct bytes text, const char *hash) {
    while (hash > text.data && is_blank(hash[-1]))
        hash--;
    return hash == text.data || hash[-1] == '\n' || hash[-1] == '/' || (hash[-1] & 0x80);
}

static void add(struct arena *arena, struct directives *directives, struct directive directive) {
    *ARENA_PUSH(arena, directives->items, directives->count) = directive;
}

/* gcc takes __has_include in any directive that expands macros. These can use a number. */
static bool may_probe(struct bytes word) {
    return is(word, "if") || is(word, "elif") || is(word, "line") || is(word, "embed");
}

static void take_directive(struct arena *arena, const char *at, struct directives *directives) {
    struct bytes word = word_at(at);
    struct directive directive = {.is_next = is(word, "include_next")};
    if (is(word, "define")) {
        add(arena, directives, (struct directive){DIRECTIVE_DEFINE, .name = after(word)});
        return;
    }
    if (may_probe(word))
        add(arena, directives, (struct directive){DIRECTIVE_CONDITION, .name = word.data});
    if (is(word, "line")) {
        directive.kind = DIRECTIVE_LINE;
        /* One macro may give both the number and the name. */
        struct bytes number = word_at(after(word));
        word = isdigit((unsigned char)*number.data) || is(number, "__LINE__") ? number : word;
    } else if (word.size && isdigit((unsigned char)*word.data) && *after(word) == '"') {
        directive.kind = DIRECTIVE_LINE;
    } else if (is(word, "embed")) {
        directive.kind = DIRECTIVE_EMBED;
    } else if (!is(word, "include") && !is(word, "import") && !directive.is_next) {
        return;
    }
    source_text_operand(arena, after(word), &directive);
    /* What has no operand is an error, which names no file. */
    if (directive.operand != OPERAND_UNCLEAR)
        add(arena, directives, directive);
}

/* The earliest place where a comment that ends at `close` may have started. */
static const char *earliest_opening(struct bytes text, const char *close) {
    const char *opening = close;
    for (const char *at = close; at-- > text.data;) {
        if (after_prefix(at, "/*"))
            opening = at;
        else if (after_prefix(at, "*/") && (at == text.data || at[-1] != '/'))
            break;
    }
    return opening;
}

/* Counts the directives that `at` may lie in, and gives the word after the # of one. A comment can
 * carry a directive on to the next line. */
static size_t directives_around(struct bytes text, const char *at, struct bytes *around) {
    size_t count = 0;
    for (const char *opening = at; at > text.data && (at > opening || at[-1] != '\n'); at--) {
        const char *earliest = after_prefix(at - 1, "*/") ? earliest_opening(text, at - 1) : at;
        opening = earliest < opening ? earliest : opening;
        struct bytes word =
            at[-1] == '#' && starts_directive(text, at - 1) ? word_at(at) : (struct bytes){at, 0};
        if ((may_probe(word) || is(word, "define")) && !count++)
            *around = word;
    }
    return count;
}

static bool follows_defined(struct bytes text, const char *at) {
    while (at > text.data && (is_blank(at[-1]) || at[-1] == '('))
        at--;
    size_t length = strlen("defined");
    return (size_t)(at - text.data) > length && !memcmp(at - length, "defined", length) &&
           !is_word(*(at - length - 1));
}

/* Whether a parenthesis that follows a name or another one is open there. */
static bool may_be_argument(struct bytes directive, const char *at) {
    const char *start = directive.data + directive.size;
    for (size_t closed = 0; at-- > start;) {
        const char *before = at;
        closed += *at == ')';
        if (*at != '(' || (closed && closed--))
            continue;
        while (before > start && is_blank(before[-1]))
            before--;
        if (before > start && (is_word(before[-1]) || strchr(")/", before[-1])))
            return true;
    }
    return false;
}

/* In "#define HAS(x) __has_include(x)" or "#define HAS __has_include", HAS is an alias. */
static void mind_parameters(struct arena *arena, struct bytes macro, const char *rest,
                            bool is_called, struct directive *probe) {
    const char *list = macro.data + macro.size;
    bool has_parameters = *list == '(';
    bool is_passed_on = has_parameters && probe->operand == OPERAND_MACRO &&
                        is(word_at(list + 1), probe->name) && *after(word_at(list + 1)) == ')';
    bool is_renamed = !has_parameters && !is_called && (!*rest || strchr("\n/", *rest));
    if (is_passed_on || is_renamed) {
        probe->operand = probe->kind == DIRECTIVE_PROBE ? OPERAND_MACRO : OPERAND_UNCLEAR;
        probe->kind = DIRECTIVE_ALIAS;
        probe->name = arena_copy(arena, macro.data, macro.size);
        return;
    }
    /* A parameter may be a part of the name, as in <x.h>. */
    for (const char *at = list + 1; has_parameters && *at && !strchr(")\n", *at); at++) {
        const char *parameter = *at == '.' ? "__VA_" : arena_copy(arena, at, word_length(at));
        const char *place = *parameter ? strstr(probe->name, parameter) : NULL;
        for (; place && probe->operand != OPERAND_QUOTED; place = strstr(place + 1, parameter))
            if ((place == probe->name || !is_word(place[-1])) &&
                (*at == '.' || !is_word(place[strlen(parameter)])))
                probe->operand = OPERAND_UNCLEAR;
        at += word_length(at) ? word_length(at) - 1 : 0;
    }
}

void source_text_probes(struct arena *arena, struct bytes text, const char *word,
                        struct directive like, struct directives *directives) {
    const char *end = text.data + text.size;
    for (const char *at = text.data; (at = find_text(at, end, word)); at++) {
        if ((at > text.data && is_word(at[-1])) || !is(word_at(at), word))
            continue;
        struct bytes around = {at, 0};
        size_t count = directives_around(text, at, &around);
        struct bytes macro = word_at(after(around));
        bool is_in_macro = is(around, "define");
        if (!count || (is_in_macro && macro.data == at) || follows_defined(text, at))
            continue;
        struct directive probe = like;
        const char *rest = after(word_at(at));
        bool is_called = *rest == '(';
        probe.is_in_macro |= is_in_macro || may_be_argument(around, at);
        probe.operand = OPERAND_UNCLEAR;
        probe.name = word;
        if (is_called)
            rest = source_text_skip(source_text_operand(arena, source_text_skip(rest + 1), &probe));
        /* __has_embed takes parameters after the name. */
        if (*rest != ')' && (like.kind != DIRECTIVE_EMBED || probe.operand == OPERAND_MACRO))
            probe.operand = OPERAND_UNCLEAR;
        if (is_in_macro)
            mind_parameters(arena, macro, rest, is_called, &probe);
        if (count > 1)
            probe.operand = OPERAND_UNCLEAR;
        add(arena, directives, probe);
    }
}

struct source_text source_text_scan(struct arena *arena, struct memo *memo, struct bytes text,
                                    bool has_line_comments) {
    struct digest digest = digest_of(text, has_line_comments);
    struct source_text source = {.text = normalize(arena, text)};
    struct directives *found = &source.directives;
    text = source.text;
    if (!memo_get(memo, MEMO_SOURCE_TRAITS, VARIABLE_BYTES(digest), &source.traits,
                  sizeof source.traits)) {
        source.traits = source_traits_of(arena, text, has_line_comments);
        memo_put(memo, MEMO_SOURCE_TRAITS, VARIABLE_BYTES(digest), &source.traits,
                 sizeof source.traits);
    }
    for (const char *at = text.data; (at = strchr(at, '#')); at++)
        if (starts_directive(text, at))
            take_directive(arena, at + 1, found);
    if (source.traits.traits & SOURCE_HAS_PROBES) {
        FOR_STRINGS (word, source_text_probe_words)
            source_text_probes(
                arena, text, word,
                (struct directive){strstr(word, "embed") ? DIRECTIVE_EMBED : DIRECTIVE_PROBE,
                                   .is_next = strstr(word, "next") != NULL},
                found);
    }
    return source;
}
