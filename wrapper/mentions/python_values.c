/* Follows two kinds of value through Python code: the environment with its copies, and sets, whose
 * order is random.
 *
 * Each has a few uses that show no more than one item, such as `x in value`. It may also be given a
 * name, and then every use of that name is judged in the same way. Any other use counts as showing
 * all of it. */
#include "wrapper/mentions/python.h"

/* An expression, by its first and last tokens. */
struct span {
    const struct python_token *first, *last;
};

struct follower {
    struct script *script;
    /* May widen the span to an expression that has the same kind of value. */
    bool (*is_harmless)(struct follower *follower, struct span *span);
    struct table followed; /* Names. */
    struct bytes *names;
    size_t name_count;
    bool is_shown;
};

static bool is_sign(const struct python_token *token, const char *signs) {
    return token->kind == TOKEN_SIGN && strchr(signs, *token->text.data);
}

/* The bracket that closes this one, or the last token of the statement. */
static const struct python_token *closing(const struct python_token *token) {
    for (size_t depth = 0;; token++) {
        depth += is_sign(token, "([{");
        depth -= is_sign(token, ")]}");
        if (!depth || token[1].kind == TOKEN_END)
            return token;
    }
}

/* The first token inside the brackets, and inside no others, that matches; or NULL. */
static const struct python_token *find_inside(const struct python_token *open,
                                              const char *patterns) {
    const struct python_token *close = closing(open);
    for (const struct python_token *token = open + 1; token < close; token++) {
        if (token_is(token, patterns))
            return token;
        if (is_sign(token, "([{"))
            token = closing(token);
    }
    return NULL;
}

static bool is_method(const struct python_token *dot, const char *names) {
    return is_sign(dot, ".") && token_is(dot + 1, names) && is_sign(dot + 2, "(");
}

/* Whether `in` is the operator, and not part of a `for`. */
static bool tests_membership(const struct python_token *in) {
    const struct python_token *token = in;
    if (!token_is(in, "in"))
        return false;
    do
        token--;
    while (token->kind != TOKEN_END && !token_is(token, "for in if elif while"));
    return !token_is(token, "for");
}

/* Whether nothing is done with the value before it goes to what is in front of it. */
static bool ends_here(const struct python_token *next) {
    return next->kind == TOKEN_END || is_sign(next, ")]},:") ||
           token_is(next, "and or if else for");
}

static bool is_argument_of(struct span span, const char *functions) {
    return is_sign(span.first - 1, "(") && token_is(span.first - 2, functions) &&
           is_sign(span.last + 1, "),");
}

static bool is_assigned(struct span span) {
    return is_sign(span.last + 1, "=") && !is_sign(span.last + 2, "=");
}

static void follow_name(struct follower *follower, struct bytes name) {
    struct arena *arena = follower->script->mentions->arena;
    if (table_get(&follower->followed, name))
        return;
    table_put(arena, &follower->followed, name, arena);
    *ARENA_PUSH(arena, follower->names, follower->name_count) = name;
}

/* The name in a statement of the form `name = span` or `a.name = span`, or NULL. */
static const struct python_token *name_given(struct span span) {
    if (span.last[1].kind != TOKEN_END || !is_sign(span.first - 1, "="))
        return NULL;
    const struct python_token *name = span.first - 2, *start = name;
    if (name->kind != TOKEN_WORD)
        return NULL;
    while (is_sign(start - 1, ".") && start[-2].kind == TOKEN_WORD)
        start -= 2;
    return start[-1].kind == TOKEN_END ? name : NULL;
}

static bool is_imported(const struct python_token *token) {
    if (token_is(token + 1, "as"))
        return false;
    while (token->kind != TOKEN_END && !token_is(token, "import"))
        token--;
    return token->kind != TOKEN_END;
}

static void judge(struct follower *follower, struct span span) {
    while (is_sign(span.first - 1, ".") && span.first[-2].kind == TOKEN_WORD)
        span.first -= 2;
    if (is_assigned(span) || is_imported(span.last) || follower->is_harmless(follower, &span))
        return;
    const struct python_token *name = name_given(span);
    if (name)
        follow_name(follower, name->text);
    follower->is_shown |= !name;
}

static void judge_names(struct follower *follower) {
    const struct script *script = follower->script;
    for (size_t n = 0; n < follower->name_count && !follower->is_shown; n++) {
        struct bytes name = follower->names[n];
        for (size_t i = 0; i < script->token_count; i++) {
            const struct python_token *token = &script->tokens[i];
            if (token->kind == TOKEN_WORD && token->text.size == name.size &&
                !memcmp(token->text.data, name.data, name.size))
                judge(follower, (struct span){token, token});
        }
    }
}

/* `open` is the bracket before a variable's name. */
static bool take_key(struct mentions *mentions, const struct python_token *open) {
    const struct python_token *key = open + 1;
    if (key->kind != TOKEN_STRING || find_inside(open, "if or and"))
        return false;
    bool is_whole = is_sign(key + 1, "]),");
    bool is_start = is_sign(key + 1, "+%") || is_method(key + 1, "format");
    if (is_whole || is_start)
        mention_key(mentions, key->text, is_whole);
    return is_whole || is_start;
}

/* Whether it is the last argument of a function that starts a program with it. */
static bool is_passed_on(struct span span) {
    const struct python_token *token = span.first - 1;
    if (is_sign(token, "=") && token_is(token - 1, "env") && is_sign(token - 2, ",(") &&
        is_sign(span.last + 1, ",)"))
        return true;
    if (!is_sign(token, ",") || !is_sign(span.last + 1, ")"))
        return false;
    for (size_t depth = 1; token->kind != TOKEN_END; token--) {
        depth += is_sign(token, ")]}");
        if (is_sign(token, "([{") && !--depth)
            return token_is(token - 1, "execve execvpe execle execlpe spawnve spawnvpe");
    }
    return false;
}

static struct span with_copying(struct span span) {
    if (is_method(span.last + 1, "copy"))
        return (struct span){span.first, closing(span.last + 3)};
    if (is_argument_of(span, "dict"))
        return (struct span){span.first - 2, closing(span.first - 1)};
    if (is_sign(span.first - 1, "*") && is_sign(span.first - 2, "*") &&
        is_sign(span.first - 3, "{"))
        return (struct span){span.first - 3, closing(span.first - 3)};
    return span;
}

static bool shows_one_variable(struct follower *follower, struct span *span) {
    struct mentions *mentions = follower->script->mentions;
    *span = with_copying(*span);
    const struct python_token *next = span->last + 1, *before = span->first - 1;
    /* Otherwise a function of the script's own could take it under the name `env`. */
    if (is_passed_on(*span)) {
        follow_name(follower, bytes_of("env"));
        return true;
    }
    if (is_sign(next, "["))
        return take_key(mentions, next);
    if (is_method(next, "get pop setdefault"))
        return take_key(mentions, next + 2);
    if (!tests_membership(before) || !ends_here(next))
        return is_method(next, "update clear");
    const struct python_token *key = before - 1 - token_is(before - 1, "not");
    if (key->kind != TOKEN_STRING || key[-1].kind == TOKEN_STRING || is_sign(key - 1, "+%"))
        return false;
    mention_key(mentions, key->text, true);
    return true;
}

static bool hides_order(struct follower *follower, struct span *span) {
    const struct python_token *next = span->last + 1, *before = span->first - 1;
    (void)follower;
    if (is_argument_of(*span, "sorted min max"))
        return !find_inside(before, "key");
    return is_argument_of(*span, "len bool") ||
           is_method(next, "add update discard remove clear issubset issuperset isdisjoint") ||
           (ends_here(next) && (tests_membership(before) || token_is(before, "if elif while not")));
}

/* The set that is made at this token; `first` is NULL if there is none. */
static struct span set_at(const struct python_token *token) {
    if (token_is(token, "set frozenset") && !is_sign(token - 1, "."))
        return is_sign(token + 1, "(")   ? (struct span){token, closing(token + 1)}
               : is_sign(token + 1, "[") ? (struct span){0}
                                         : (struct span){token, token};
    if (is_sign(token, "{") && !is_sign(token + 1, "}") &&
        !(is_sign(token + 1, "*") && is_sign(token + 2, "*")) && !find_inside(token, ":"))
        return (struct span){token, closing(token)};
    return (struct span){0};
}

/* Arithmetic on the keys of a dictionary makes a set too. */
static bool combines_keys(const struct python_token *token) {
    if (!is_method(token, "keys items"))
        return false;
    const struct python_token *before = token;
    while (is_sign(before, ".") && before[-1].kind == TOKEN_WORD)
        before -= 2;
    return is_sign(closing(token + 2) + 1, "&|^-") || is_sign(before, "&|^-");
}

void python_follow_values(struct script *script) {
    struct follower environment = {.script = script, .is_harmless = shows_one_variable};
    struct follower sets = {.script = script, .is_harmless = hides_order};
    follow_name(&environment, bytes_of("environ"));
    follow_name(&environment, bytes_of("environb"));
    for (size_t i = 0; i < script->token_count; i++) {
        const struct python_token *token = &script->tokens[i];
        struct span set = set_at(token);
        if (set.first)
            judge(&sets, set);
        sets.is_shown |= combines_keys(token);
        if (token_is(token, "getenv getenvb") && !is_imported(token))
            environment.is_shown |=
                !is_sign(token + 1, "(") || !take_key(script->mentions, token + 1);
        /* As in getattr(module, "environ"). */
        environment.is_shown |=
            token->kind == TOKEN_STRING && word_matches(token->text, "environ environb getenv");
    }
    judge_names(&environment);
    judge_names(&sets);
    script->mentions->any_variable |= environment.is_shown;
    script->shows_order |= sets.is_shown;
}
