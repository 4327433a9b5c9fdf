#include "wrapper/remedy/suggestion.h"

static const char *source_of(const struct step *step) {
    FOR_ARGUMENTS (argument, &step->command)
        if (argument->option->role == ROLE_INPUT &&
            (argument->language || extension_is_handwritten(argument->value)))
            return argument->value;
    return NULL;
}

static bool is_taken(struct rules taken, const char *name) {
    for (size_t i = 0; i < taken.count; i++)
        if (!strcmp(taken.items[i].name, name))
            return true;
    return false;
}

/* Of two rules with one name only the first counts, and a user may paste many. */
static const char *choose_name(struct arena *arena, struct rules taken, const char *subject) {
    enum { LONGEST_STEM = 33 };
    struct buffer text = {.arena = arena};
    buffer_add_text(&text, "mend-");
    for (; *subject && text.size < LONGEST_STEM; subject++)
        if (is_word(*subject) || (text.data[text.size - 1] != '-' && is_word(subject[1])))
            buffer_add_char(&text, (char)(is_word(*subject) ? *subject : '-'));
    const char *stem = buffer_text(&text), *name = stem;
    for (int number = 2; is_taken(taken, name); number++)
        name = arena_format(arena, "%s-%d", stem, number);
    return name;
}

/* A pattern matches from any folder of the path on, so it need not say where the checkout is. */
static const char *source_pattern(const struct step *step, const char *path) {
    struct arena *arena = step->arena;
    const char *below = path_below(path, step->cwd);
    path = below && *below ? below + 1 : path;
    struct strvec names = strvec_split(arena, path, '/');
    size_t first = *path == '/' ? names.count - 2 : 0;
    for (size_t i = first; i + 1 < names.count; i++)
        if (!*names.items[i] || matches_any(names.items[i], ". .."))
            first = i + 1;
    char *tail = strvec_join(arena, (struct strvec){names.items + first, names.count - first}, '/');
    /* A wildcard stands for whatever a rule or a glob would read otherwise. */
    for (char *at = tail; *at; at++)
        if (!is_word(*at) && !strchr("./+-", *at))
            *at = '?';
    return tail;
}

static struct buffer begin_rule(const struct step *step, struct rules taken, const char *subject) {
    struct buffer text = {.arena = step->arena};
    const struct compiler_family *family = step_identity(step).family;
    buffer_format(&text, "[rule %s]\n", choose_name(step->arena, taken, subject));
    if (family && family->rule_names)
        buffer_format(&text, "compiler = %.*s\n", (int)strcspn(family->rule_names, " "),
                      family->rule_names);
    return text;
}

static void add_version(const struct step *step, struct buffer *text) {
    struct identity identity = step_identity(step);
    if (identity.family)
        buffer_format(text, "version = %u\n", identity.version[0]);
}

static const unsigned for_one_source = 1U << REMEDY_WARNING | 1U << REMEDY_HEADER;

/* Its edits are of one kind, or of those for one source. */
static const char *rule_for(const struct step *step, struct rules taken, struct remedy remedy) {
    struct arena *arena = step->arena;
    unsigned kinds = remedy_kinds_in(remedy);
    bool is_for_one = kinds & for_one_source;
    const char *source = source_of(step), *value;
    edit_as_action(arena, remedy.edits, &value);
    struct buffer text = begin_rule(step, taken, is_for_one && source ? path_name(source) : value);
    if (kinds & (1U << REMEDY_FLAG | 1U << REMEDY_HOST))
        add_version(step, &text);
    if (kinds & 1U << REMEDY_LIBRARY)
        buffer_format(&text, "step = link\ntarget = %s\nlacks = %s\n",
                      *step_identity(step).triple ? step_identity(step).triple : "*",
                      FLAGS_WITHOUT_RUNTIME);
    /* Files that share a header must agree on what `bool` is, so this is for all of them. */
    if (kinds & 1U << REMEDY_C23) {
        const char *chosen = NULL;
        for (size_t i = 0; i < step->command.expansion.words.count; i++)
            if (after_prefix(step->command.expansion.words.items[i], "-std="))
                chosen = step->command.expansion.words.items[i];
        if (source)
            buffer_format(&text, "source = *%s\n", path_extension(source));
        buffer_format(&text, "%s = %s\n", chosen ? "has" : "lacks",
                      chosen ? chosen : "-std=* -ansi");
    }
    if (is_for_one && source && (step->command.input_count == 1 || step->command.mode != MODE_LINK))
        buffer_format(&text, "source = %s\n", source_pattern(step, source));
    static const char *const keys[] = {
        [KEY_DROP] = "drop", [KEY_REPLACE] = "replace", [KEY_ADD] = "add"};
    for (size_t i = 0; i < remedy.count; i++) {
        const struct remedy_edit *edit = &remedy.edits[i];
        if (edit->kind == REMEDY_HOST && edit->to != remedy_host(remedy))
            continue;
        enum rule_key key = edit_as_action(arena, edit, &value);
        buffer_format(&text, "%s = %s\n", keys[key], value);
    }
    const char *cause = remedy_cause(remedy.edits->kind);
    buffer_format(&text, "lossy = yes\nwhy = %c%s\n", toupper((unsigned char)*cause), cause + 1);
    return buffer_text(&text);
}

const char *suggestion_for_remedy(const struct step *step, struct rules taken,
                                  struct remedy remedy) {
    struct strvec texts = {0};
    unsigned done = 0;
    for (size_t i = 0; i < remedy.count; i++) {
        unsigned kinds = 1U << remedy.edits[i].kind;
        kinds = (kinds & for_one_source ? for_one_source : kinds) & ~done;
        done |= kinds;
        struct remedy part = {0};
        for (size_t k = i; k < remedy.count; k++)
            if (kinds & 1U << remedy.edits[k].kind)
                *ARENA_PUSH(step->arena, part.edits, part.count) = remedy.edits[k];
        if (part.count)
            strvec_push(step->arena, &texts, rule_for(step, taken, part));
    }
    return strvec_join(step->arena, texts, '\n');
}

struct strvec suggestions_for_crash(const struct step *step, struct rules taken) {
    enum { MOST_COMPILERS = 4 };
    struct arena *arena = step->arena;
    struct strvec actions = {0}, texts = {0}, words = step->command.expansion.words;
    const char *source = source_of(step);
    if (!source)
        return texts;
    if (count_matching(words, "-O2 -O3 -Os -Oz -Ofast"))
        strvec_push(arena, &actions, "replace = -O* => -O1");
    if (count_matching(words, "-O*") > count_matching(words, "-O0"))
        strvec_push(arena, &actions, "replace = -O* => -O0");
    /* Those on PATH build for this machine. */
    bool is_native =
        !step->command.is_for_gpus && !step_family(step)->with_host &&
        strvec_equal(step_identity(step).architectures, WORDS(arena, host_architecture(arena)));
    struct strvec others = compiler_list_others(arena, &step->compiler, step->compiler.found_by);
    for (size_t i = others.count; is_native && i-- && others.count - i <= MOST_COMPILERS;)
        strvec_push(arena, &actions, arena_concat(arena, "use = ", others.items[i]));
    for (size_t i = 0; i < actions.count; i++) {
        struct buffer text = begin_rule(step, taken, path_name(source));
        add_version(step, &text);
        buffer_format(&text, "source = %s\n%s\nlossy = yes\nwhy = The compiler crashes on it\n",
                      source_pattern(step, source), actions.items[i]);
        strvec_push(arena, &texts, buffer_text(&text));
    }
    return texts;
}
