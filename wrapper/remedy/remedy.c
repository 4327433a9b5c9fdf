#include "wrapper/remedy/search.h"

enum { ONLY_SUGGESTED = MEND_RELAXED + 1 };

static const struct {
    const char *name;
    unsigned mode;
    void (*find)(struct search *search);
    const char *cause;
} table[REMEDY_KIND_COUNT] = {
    [REMEDY_LIBRARY] = {"missing-library", MEND_ON, find_library,
                        "this toolchain keeps those functions in a library of their own"},
    [REMEDY_WARNING] = {"relaxed-warnings", MEND_RELAXED, find_warnings,
                        "a newer compiler or -Werror makes a warning fatal"},
    [REMEDY_C23] = {"relaxed-c23", MEND_RELAXED, find_c23,
                    "the code is older than C23, which is the default since gcc 15"},
    [REMEDY_HEADER] = {"relaxed-header", MEND_RELAXED, find_headers,
                       "newer standard libraries no longer include that header by the way"},
    [REMEDY_LINKER] = {"relaxed-linker", MEND_RELAXED, find_linker,
                       "the compiler cannot find the linker that the command asks for"},
    [REMEDY_HOST] = {"relaxed-nvcc-host", MEND_RELAXED, find_host,
                     "the host compiler is too new for this CUDA toolkit"},
    [REMEDY_FLAG] = {"rejected-flag", ONLY_SUGGESTED, find_rejected_flags,
                     "the compiler or linker does not know the flag"},
};

/* The first that finds anything has the round. A missing header or keyword causes further errors
 * that look like warnings, so those come last. */
static const enum remedy_kind order[] = {REMEDY_HOST,    REMEDY_LINKER, REMEDY_FLAG,
                                         REMEDY_LIBRARY, REMEDY_HEADER, REMEDY_C23,
                                         REMEDY_WARNING};

const char *remedy_name(enum remedy_kind kind) {
    return table[kind].name;
}

const char *remedy_cause(enum remedy_kind kind) {
    return table[kind].cause;
}

struct rules remedies_listed(struct arena *arena, const struct settings *settings) {
    struct rules rules = {0};
    unsigned enabled = remedy_kinds(settings, MEND_RELAXED);
    for (int kind = 0; kind < REMEDY_KIND_COUNT; kind++) {
        if (table[kind].mode == ONLY_SUGGESTED)
            continue;
        const char *when =
            table[kind].mode == MEND_RELAXED ? "With mend = relaxed, retries" : "Retries";
        struct rule *rule = ARENA_PUSH(arena, rules.items, rules.count);
        *rule = (struct rule){.name = table[kind].name, .disabled = !(enabled & 1U << kind)};
        strvec_push(arena, &rule->of[KEY_WHY],
                    arena_format(arena, "%s a failed step if %s", when, table[kind].cause));
    }
    return rules;
}

unsigned remedy_kinds(const struct settings *settings, unsigned mode) {
    unsigned kinds = 0;
    for (int kind = 0; kind < REMEDY_KIND_COUNT; kind++)
        if (table[kind].mode <= mode &&
            !matches_any(table[kind].name, settings->of[SETTING_DISABLE_RULES].text))
            kinds |= 1U << kind;
    return kinds;
}

static bool is_among(const struct remedy_edit *edits, size_t count, const char *from,
                     const char *to) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(edits[i].from, from) && !strcmp(edits[i].to, to))
            return true;
    return false;
}

void search_propose(struct search *search, const char *from, const char *to) {
    struct remedy *remedy = search->remedy;
    if (!is_among(remedy->edits, remedy->count, from, to))
        *ARENA_PUSH(search->arena, remedy->edits, remedy->count) =
            (struct remedy_edit){search->kind, from, to};
}

void search_withdraw(struct search *search) {
    search->remedy->count = search->earlier_count;
}

bool search_has_tried(const struct search *search, const char *from, const char *to) {
    return is_among(search->remedy->edits, search->earlier_count, from, to);
}

const struct flag *search_flag(const struct search *search, const char *patterns) {
    for (size_t i = search->flags.count; i--;)
        if (!search->flags.items[i].is_input && matches_any(search->flags.items[i].text, patterns))
            return &search->flags.items[i];
    return NULL;
}

const char *rule_word(struct arena *arena, const char *word) {
    return escape_each(arena, word, " \t\"'\\", "\\");
}

const char *search_spell(const struct search *search, const struct flag *flag) {
    struct strvec words = {0};
    flag_spell(search->arena, flag, &words);
    for (size_t i = 0; i < words.count; i++)
        words.items[i] = rule_word(search->arena, words.items[i]);
    return strvec_join(search->arena, words, ' ');
}

bool search_is_vendored(const struct search *search, const struct error *error) {
    const char *cwd = search->step->cwd ? search->step->cwd : "/";
    if (!error->file)
        return false;
    const char *path = path_tidy(search->arena, cwd, error->file);
    struct strvec names = strvec_split(search->arena, path, '/'),
                  own = strvec_split(search->arena, cwd, '/');
    /* A folder that the whole build lies in says nothing. */
    size_t shared = 0;
    while (shared < names.count && shared < own.count &&
           !strcmp(names.items[shared], own.items[shared]))
        shared++;
    return path_below(path, "/usr/include") ||
           count_matching((struct strvec){names.items + shared, names.count - shared},
                          "external third_party third-party thirdparty 3rdparty vendor _deps "
                          "subprojects");
}

static bool extend(struct remedy *remedy, const struct step *step, struct errors errors,
                   unsigned kinds, bool only_if_plain) {
    struct arena *arena = step->arena;
    /* No rule can edit such a command. */
    if (!kinds || step->command.expansion.is_ambiguous)
        return false;
    struct search search = {arena,
                            step,
                            flags_of(arena, &step->command),
                            errors,
                            remedy,
                            .earlier_count = remedy->count,
                            .only_if_plain = only_if_plain};
    for (size_t i = 0; i < COUNT(order) && remedy->count == search.earlier_count; i++) {
        search.kind = order[i];
        if (kinds & 1U << search.kind)
            table[search.kind].find(&search);
    }
    return remedy->count > search.earlier_count;
}

bool remedy_extend(struct remedy *remedy, const struct step *step, struct errors errors,
                   unsigned kinds) {
    return extend(remedy, step, errors, kinds, false);
}

struct remedy remedy_if_plain(const struct step *step, struct errors errors, unsigned kinds) {
    struct remedy remedy = {0};
    extend(&remedy, step, errors, kinds, true);
    return remedy;
}

unsigned remedy_kinds_in(struct remedy remedy) {
    unsigned kinds = 0;
    for (size_t i = 0; i < remedy.count; i++)
        kinds |= 1U << remedy.edits[i].kind;
    return kinds;
}

enum rule_key edit_as_action(struct arena *arena, const struct remedy_edit *edit,
                             const char **value) {
    *value = !*edit->from ? edit->to
             : !*edit->to ? edit->from
                          : arena_format(arena, "%s => %s", edit->from, edit->to);
    if (edit->kind == REMEDY_HOST)
        *value = arena_concat(arena, "-ccbin=", rule_word(arena, edit->to));
    return !*edit->from ? KEY_ADD : !*edit->to ? KEY_DROP : KEY_REPLACE;
}

struct rules remedy_rules(struct arena *arena, struct rules before, struct remedy remedy) {
    if (!remedy.count)
        return before;
    struct rules rules = {0};
    for (size_t i = 0; i < before.count; i++)
        *ARENA_PUSH(arena, rules.items, rules.count) = before.items[i];
    for (const struct remedy_edit *edit = remedy.edits; edit < remedy.edits + remedy.count;
         edit++) {
        if (edit->kind == REMEDY_HOST)
            continue;
        const char *value;
        enum rule_key key = edit_as_action(arena, edit, &value);
        struct rule *rule = ARENA_PUSH(arena, rules.items, rules.count);
        *rule = (struct rule){.name = table[edit->kind].name, .unreported = true};
        strvec_push(arena, &rule->of[key], value);
        /* Whether the step is a probe was settled before the remedy was chosen. */
        strvec_push(arena, &rule->of[KEY_LOSSY], "no");
    }
    return rules;
}

const char *remedy_host(struct remedy remedy) {
    for (size_t i = remedy.count; i--;)
        if (remedy.edits[i].kind == REMEDY_HOST)
            return remedy.edits[i].to;
    return NULL;
}

const char *remedy_describe(struct arena *arena, struct remedy remedy, enum tense tense) {
    static const char *const verbs[][4] = {[TENSE_ADVICE] = {"add", "drop", "replace", "use"},
                                           [TENSE_DONE] = {"added", "dropped", "replaced", "used"}};
    struct strvec added = {0}, clauses = {0};
    if (remedy_host(remedy))
        strvec_push(arena, &clauses,
                    arena_format(arena, "%s -ccbin %s", verbs[tense][3], remedy_host(remedy)));
    for (size_t i = 0; i < remedy.count; i++) {
        const struct remedy_edit *edit = &remedy.edits[i];
        if (edit->kind == REMEDY_HOST)
            continue;
        if (!*edit->from)
            strvec_push(arena, &added, edit->to);
        else
            strvec_push(arena, &clauses,
                        arena_format(arena, "%s %s%s%s", verbs[tense][*edit->to ? 2 : 1],
                                     edit->from, *edit->to ? " with " : "", edit->to));
    }
    if (added.count)
        strvec_push(arena, &clauses,
                    arena_format(arena, "%s %s", verbs[tense][0], strvec_join(arena, added, ' ')));
    struct buffer text = {.arena = arena};
    for (size_t i = 0; i < clauses.count; i++)
        buffer_format(&text, "%s%s", i ? ", and " : "", clauses.items[i]);
    return buffer_text(&text);
}
