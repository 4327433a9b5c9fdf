#include "wrapper/observe/compiler/pieces.h"

#include "wrapper/args/words.h"

enum { MOST_CONDITIONS = 64 };

/* An operand of ## stands beside it, or at one end of a macro's argument or body. Only a macro that
 * expands to nothing may come in between. With #, a word may follow a dot. */
static bool leaves_room(struct token neighbour, const char *marks) {
    return neighbour.kind == TOKEN_OTHER ? strchr(marks, *neighbour.start) != NULL
                                         : neighbour.kind <= TOKEN_WORD;
}

/* The most parentheses that are open at the start of an #if, and after any of its branches. */
struct condition {
    unsigned at_start, at_end;
    bool has_else;
};

struct reading {
    struct arena *arena;
    struct buffer decoded; /* Of the latest string. */
    struct lexer lexer;
    struct pieces found;
    unsigned depth; /* Of parentheses, at most. */
    struct condition conditions[MOST_CONDITIONS];
    size_t condition_count;

    struct bytes parameters; /* Of the macro that is being read. */
    const struct macro_names *macros;

    /* Only for pieces_list_groups. */
    struct groups *groups;
    struct group group;
};

/* A word before it must expand to nothing, and one after it to the start of the name. */
static uint64_t letters_of_dot(const struct reading *reading, struct token before,
                               struct token after) {
    const struct token sides[] = {before, after};
    uint64_t letters = PIECES_HAVE_DOT;
    if (!leaves_room(before, "(),#;:{}") || !leaves_room(after, "),#"))
        return 0;
    for (size_t i = 0; i < COUNT(sides); i++) {
        if (sides[i].kind != TOKEN_WORD || (i && letters_start_directive(token_text(after))) ||
            token_is_parameter(&reading->lexer, reading->parameters, sides[i]))
            continue;
        if (reading->macros && !macro_names_get(reading->macros, token_text(sides[i])))
            return 0;
        letters = reading->macros ? letters : PIECES_MAY_HAVE_DOT;
    }
    return letters;
}

bool pieces_may_have_dot(const char *text, const struct macro_names *macros) {
    for (const char *dot = text; (dot = strchr(dot, '.')); dot++) {
        const char *end = dot, *next = dot + 1 + strspn(dot + 1, " \t\f\v");
        while (end > text && isspace((unsigned char)end[-1]))
            end--;
        const char *start = end;
        while (start > text && is_word(start[-1]))
            start--;
        struct bytes after = token_word_at(next);
        /* A comment or an unusual letter hides what stands there. */
        if (after_prefix(next, "/*") || *next == '$' || (*next & 0x80) || next[after.size] == '$' ||
            (after.size && macro_names_get(macros, after)))
            return true;
        if ((after.size ? letters_start_directive(after) : strchr("),/\n", *next) != NULL) &&
            ((start > text && (strchr("/$", start[-1]) || (start[-1] & 0x80))) ||
             macro_names_get(macros, (struct bytes){start, (size_t)(end - start)})))
            return true;
    }
    return false;
}

static uint64_t letters_of_token(struct reading *reading, struct token before, struct token token,
                                 struct token after) {
    if (token.kind == TOKEN_WORD)
        return letters_of_word(token_text(token), (struct sides){leaves_room(before, "(),#.:"),
                                                                 leaves_room(after, "),#%")});
    if (token_is_mark(token, '.'))
        return letters_of_dot(reading, before, after);
    if (token.kind == TOKEN_OTHER)
        /* With #, it begins an escape in a string. */
        return token_is_mark(token, '\\') ? LETTERS_OF_ASSEMBLY | PIECES_HAVE_DOT : 0;
    uint64_t letters = letters_of_string(&reading->decoded, token);
    /* The macro that it belongs to may begin in any other statement. */
    reading->found.everywhere |= letters & PIECES_HAVE_SUBSTITUTION;
    return letters;
}

static void add_word(struct reading *reading, struct group *group, struct token token) {
    *ARENA_PUSH(reading->arena, group->words, group->count) = token_text(token);
}

/* _Pragma expands the macros in its string. */
static void add_words_of_string(struct reading *reading, struct group *group, struct token token) {
    bool has_macro = false;
    for (const char *at = token.start; at < token.start + token.size; at++) {
        struct bytes word = token_word_at(at);
        if (!word.size)
            continue;
        has_macro = has_macro || macro_names_get(reading->macros, word);
        if (has_macro)
            *ARENA_PUSH(reading->arena, group->words, group->count) = word;
        at += word.size;
    }
}

/* Appends its words to `group`, unless that is NULL. */
static uint64_t read_line(struct reading *reading, struct bytes parameters, struct group *group) {
    struct lexer *lexer = &reading->lexer;
    struct token before = {0}, token = lexer_next(lexer);
    uint64_t letters = 0;
    unsigned depth = 0;
    reading->parameters = parameters;
    while (!token_ends_line(token)) {
        struct token after = lexer_next(lexer);
        uint64_t more = letters_of_token(reading, before, token, after);
        bool is_word = token.kind == TOKEN_WORD;
        if ((more || group) && !(is_word && token_is_parameter(lexer, parameters, token))) {
            letters |= more;
            if (group && is_word)
                add_word(reading, group, token);
            if (group && token_is_string(token))
                add_words_of_string(reading, group, token);
        }
        letters |= token_is_mark(token, '#') && token_is_mark(after, '#') ? PIECES_ARE_PASTED : 0;
        depth += token_is_mark(token, '(');
        depth -= depth && token_is_mark(token, ')');
        before = token;
        token = after;
    }
    reading->parameters = bytes_of("");
    return letters | (depth ? PIECES_LEAVE_PARENTHESIS_OPEN : 0);
}

static unsigned larger(unsigned a, unsigned b) {
    return a > b ? a : b;
}

static void follow_condition(struct reading *reading, struct token name) {
    if (after_prefix(name.start, "if")) {
        if (reading->condition_count == MOST_CONDITIONS)
            reading->found.everywhere |= PIECES_LEAVE_PARENTHESIS_OPEN;
        else
            reading->conditions[reading->condition_count++] =
                (struct condition){.at_start = reading->depth};
        return;
    }
    bool ends = token_is(name, "endif");
    if (!reading->condition_count || !(ends || after_prefix(name.start, "el")))
        return;
    struct condition *condition = &reading->conditions[reading->condition_count - 1];
    condition->at_end = larger(condition->at_end, reading->depth);
    condition->has_else |= token_is(name, "else");
    reading->depth = !ends
                         ? condition->at_start
                         : larger(condition->at_end, condition->has_else ? 0 : condition->at_start);
    reading->condition_count -= ends;
}

static bool is_open_in_other_branch(const struct reading *reading) {
    for (size_t i = 0; i < reading->condition_count; i++)
        if (reading->conditions[i].at_start || reading->conditions[i].at_end)
            return true;
    return false;
}

static void end_group(struct reading *reading, struct group *group) {
    if (reading->groups && (group->letters || group->count))
        *ARENA_PUSH(reading->arena, reading->groups->items, reading->groups->count) = *group;
    *group = (struct group){0};
}

static void read_definition(struct reading *reading) {
    struct lexer *lexer = &reading->lexer;
    struct token name = lexer_next(lexer);
    if (token_ends_line(name))
        return;
    /* A name outside ASCII has several spellings, so its uses cannot be found. */
    if (!is_word(*name.start) && *name.start != '$')
        reading->found.everywhere |= PIECES_LEAVE_PARENTHESIS_OPEN;
    reading->found.in_macros |= read_line(reading, lexer_take_parameters(lexer), NULL);
}

static void read_directive(struct reading *reading) {
    struct lexer *lexer = &reading->lexer;
    struct token name = lexer_next(lexer), token = name;
    const char *operand = lexer->at + strspn(lexer->at, " \t");
    if (token_is(name, "define") && !reading->groups) {
        read_definition(reading);
        return;
    }
    if (name.kind == TOKEN_WORD)
        follow_condition(reading, name);
    /* clang takes no notice of a comment that starts in these. */
    if (token_is_any(name, STRINGS("error", "warning")) ||
        (token_is(name, "pragma") && after_prefix(operand, "mark")))
        lexer->at += strcspn(lexer->at, "\n");
    if (token_ends_line(name) ||
        token_is_any(name, STRINGS("define", "undef", "ifdef", "ifndef"))) {
        while (!token_ends_line(token))
            token = lexer_next(lexer);
        return;
    }
    bool includes = after_prefix(name.start, "include") || token_is(name, "import");
    if (includes && *operand == '<')
        lexer->at = operand + strcspn(operand, ">\n");
    if (includes && reading->depth)
        reading->found.everywhere |= PIECES_LEAVE_PARENTHESIS_OPEN;
    /* In assembly, a line that is no directive is expanded from its start. */
    if (!includes && !token_is_any(name, STRINGS("error", "warning", "pragma")) &&
        !token_is_string(name))
        lexer->at = name.start;
    struct group line = {0};
    line.letters = read_line(reading, bytes_of(""), reading->groups ? &line : NULL) &
                   ~PIECES_LEAVE_PARENTHESIS_OPEN;
    reading->found.in_groups |= line.letters;
    /* __FILE__ stands for the name that these give. */
    if (includes || token_is(name, "line") || isdigit((unsigned char)*name.start))
        reading->found.everywhere |= line.letters;
    end_group(reading, &line);
}

/* A word is a piece only among a macro's arguments, and more of those may follow a closing
 * parenthesis. */
static void add_to_group(struct reading *reading, struct token before, struct token token,
                         struct token after) {
    struct group *group = &reading->group;
    if (!reading->depth && !token_is_mark(token, '(') && !is_open_in_other_branch(reading))
        end_group(reading, group);
    bool is_word = token.kind == TOKEN_WORD;
    if ((is_word ? group->count : reading->depth) || after_prefix(token.start, "__T") ||
        after_prefix(token.start, "__D"))
        group->letters |= letters_of_token(reading, before, token, after) & ~LETTERS_OF_PROBES;
    if (is_word && (group->count || macro_names_get(reading->macros, token_text(token))))
        add_word(reading, group, token);
    if (reading->depth && token_is_string(token))
        add_words_of_string(reading, group, token);
}

static void read_code(struct reading *reading) {
    struct lexer *lexer = &reading->lexer;
    struct token before = {0}, token = lexer_next(lexer);
    reading->depth = reading->condition_count = 0;
    while (token.kind != TOKEN_END) {
        if (token_ends_line(before) && token_is_mark(token, '#')) {
            read_directive(reading);
            token = lexer_next(lexer);
            continue;
        }
        struct token after = lexer_next(lexer);
        if (token.kind != TOKEN_NEWLINE && reading->groups)
            add_to_group(reading, before, token, after);
        else if (token.kind != TOKEN_NEWLINE)
            reading->found.in_groups |=
                letters_of_token(reading, before, token, after) & ~LETTERS_OF_PROBES;
        reading->depth += token_is_mark(token, '(');
        reading->depth -= reading->depth && token_is_mark(token, ')');
        before = token;
        token = after;
    }
    reading->found.everywhere |= reading->depth ? PIECES_LEAVE_PARENTHESIS_OPEN : 0;
    end_group(reading, &reading->group);
}

static struct reading reading_of(struct arena *arena, const char *text, bool has_line_comments) {
    return (struct reading){arena,
                            {.arena = arena},
                            .lexer = lexer_of(text, has_line_comments),
                            .parameters = bytes_of("")};
}

struct pieces pieces_of(struct arena *arena, const char *text, bool has_line_comments) {
    struct reading reading = reading_of(arena, text, has_line_comments);
    while (lexer_restart(&reading.lexer))
        read_code(&reading);
    return reading.found;
}

struct group pieces_of_macro(struct arena *arena, const char *rest, bool has_line_comments,
                             const struct macro_names *macros) {
    struct reading reading = reading_of(arena, rest, has_line_comments);
    struct group body = {0};
    reading.macros = macros;
    while (lexer_restart(&reading.lexer)) {
        uint64_t letters = read_line(&reading, lexer_take_parameters(&reading.lexer), &body);
        body.letters |= letters;
    }
    return body;
}

void pieces_list_groups(struct arena *arena, const char *text, bool has_line_comments,
                        const struct macro_names *macros, struct groups *groups) {
    struct reading reading = reading_of(arena, text, has_line_comments);
    reading.macros = macros;
    reading.groups = groups;
    while (lexer_restart(&reading.lexer))
        read_code(&reading);
}
