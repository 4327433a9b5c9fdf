#include "wrapper/compiler/spec_terms.h"

#include "cache/util/paths.h"

#include <stdlib.h>

enum { MOST_DEPTH = 40, MOST_STEPS = 1 << 20 };

struct lister {
    struct arena *arena;
    const struct table *inlined;
    struct spec_terms terms;
    struct buffer word;
    unsigned depth, steps;
};

static void list_spec(struct lister *lister, const char *spec, const char *conditions);

static void add_term(struct lister *lister, const char *conditions, const char *word) {
    *ARENA_PUSH(lister->arena, lister->terms.items, lister->terms.count) =
        (struct spec_term){conditions, word};
}

static void end_word(struct lister *lister, const char *conditions) {
    if (lister->word.size)
        add_term(lister, conditions, buffer_text(&lister->word));
    lister->word = (struct buffer){.arena = lister->arena};
}

/* The first of `stops` that is outside all brackets, or the end of the text. */
static const char *find_outside(const char *text, const char *stops) {
    for (int depth = 0; *text && (depth || !strchr(stops, *text)); text++) {
        depth += (*text == '{' || *text == '(') - (depth && (*text == '}' || *text == ')'));
        text += (*text == '%' && text[1] == ':') || (*text == '\\' && text[1]);
    }
    return text;
}

/* Takes what lies between `*at`, which is just after a bracket, and the one that closes it. */
static const char *take_bracketed(struct lister *lister, const char **at, const char *closer) {
    const char *start = *at, *end = find_outside(start, closer);
    lister->terms.is_malformed |= !*end;
    *at = end + (*end != '\0');
    return arena_copy(lister->arena, start, (size_t)(end - start));
}

/* Of the form a:x;b:y;:z. Each branch also depends on the conditions before it. */
static void list_branches(struct lister *lister, const char *text, const char *conditions) {
    for (const char *end; *text; text = end + (*end != '\0')) {
        const char *colon = find_outside(text, ":;");
        end = find_outside(colon, ";");
        conditions = arena_format(lister->arena, "%s %.*s", conditions, (int)(colon - text), text);
        if (*colon != ':')
            add_term(lister, conditions, "");
        else
            list_spec(lister, arena_copy(lister->arena, colon + 1, (size_t)(end - colon - 1)),
                      conditions);
        end_word(lister, conditions);
    }
}

/* What braces yield is joined to any text that touches them. */
static void list_braces(struct lister *lister, const char **at, const char *conditions) {
    if (lister->word.size)
        buffer_add_char(&lister->word, '%');
    end_word(lister, conditions);
    list_branches(lister, take_bracketed(lister, at, "}"), conditions);
    if (**at && !strchr(" \t\n", **at))
        buffer_add_char(&lister->word, '%');
}

/* %:getenv(NAME /suffix) yields one word. What the other functions yield is left open. */
static void list_function(struct lister *lister, const char **at) {
    const char *name = arena_copy(lister->arena, *at, strcspn(*at, "("));
    *at += strlen(name) + ((*at)[strlen(name)] != '\0');
    const char *arguments = take_bracketed(lister, at, ")");
    const char *blank = arguments + strcspn(arguments, " \t");
    const char *value =
        strcmp(name, "getenv") != 0
            ? NULL
            : getenv(arena_copy(lister->arena, arguments, (size_t)(blank - arguments)));
    if (value)
        buffer_format(&lister->word, "%s%s", value, blank + strspn(blank, " \t"));
    else
        buffer_format(&lister->word, "%%:%s(%s)", name, arguments);
}

/* `*at` is just after the percent sign. */
static void list_directive(struct lister *lister, const char **at, const char *conditions) {
    *at += strchr("W@", **at) && (*at)[1] == '{';
    char letter = *(*at)++;
    if (letter == '{') {
        list_braces(lister, at, conditions);
    } else if (letter == ':') {
        list_function(lister, at);
    } else if (letter == '(') {
        const char *name = take_bracketed(lister, at, ")");
        const char *text = table_get(lister->inlined, bytes_of(name));
        if (text)
            list_spec(lister, text, conditions);
        else
            buffer_format(&lister->word, "%%(%s)", name);
    } else if (letter == 'e' || letter == 'n') {
        *at += strcspn(*at, "\n"); /* A message. */
    } else if (letter != 's') {    /* That has gcc seek the word in its own folders. */
        buffer_format(&lister->word, "%%%c", letter);
    }
}

static void list_spec(struct lister *lister, const char *spec, const char *conditions) {
    lister->terms.is_malformed |= ++lister->depth > MOST_DEPTH;
    while (*spec && !(lister->terms.is_malformed |= ++lister->steps > MOST_STEPS)) {
        char c = *spec++;
        if (c == '%' && *spec)
            list_directive(lister, &spec, conditions);
        else if (c == '\\' && *spec)
            buffer_add_char(&lister->word, *spec++);
        else if (!strchr(" \t\n", c))
            buffer_add_char(&lister->word, c);
        else
            end_word(lister, conditions);
        /* It starts another program. */
        if (c == '\n')
            add_term(lister, conditions, "%\n");
    }
    lister->depth--;
}

struct spec_terms spec_terms_of(struct arena *arena, const char *spec,
                                const struct table *inlined) {
    struct lister lister = {arena, inlined, .word = {.arena = arena}};
    list_spec(&lister, spec, "");
    end_word(&lister, "");
    return lister.terms;
}
