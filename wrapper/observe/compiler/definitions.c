#include "wrapper/observe/compiler/definitions.h"

#include "wrapper/observe/compiler/tokens.h"

struct macro {
    struct bytes name;
    const struct definition *definitions;
    struct group body; /* Of all of them. */
    bool is_read;
    uint64_t letters; /* With those of the macros that it leads to, once `is_followed`. */
    bool is_followed;
    const struct macro *visitor; /* The latest one that was followed to it. */
};

static void add_definition(struct includes *includes, const char *text) {
    struct macros *macros = &includes->macros;
    struct lexer lexer = {.at = text};
    struct bytes name = token_text(lexer_next(&lexer));
    struct macro *macro = macro_names_get(&macros->by_name, name);
    if (!macro) {
        macro = ARENA_NEW(includes->arena, struct macro, 1);
        macro->name = name;
        macro_names_add(includes->arena, &macros->by_name, name, macro);
        *ARENA_PUSH(includes->arena, macros->all, macros->count) = macro;
    }
    struct definition *definition = ARENA_NEW(includes->arena, struct definition, 1);
    *definition = (struct definition){lexer.at, macro->definitions};
    macro->definitions = definition;
}

/* Most compiles never need the table, so it is made when it is first used. It is made again if the
 * walk has gone on. */
static const struct macros *macros_of(struct includes *includes) {
    if (includes->macros.header_count == includes->header_count)
        return &includes->macros;
    includes->macros = (struct macros){.header_count = includes->header_count};
    for (size_t i = 0; i < includes->header_count; i++) {
        const struct directives *directives = &includes->headers[i].file->scanned.directives;
        for (size_t j = 0; j < directives->count; j++)
            if (directives->items[j].kind == DIRECTIVE_DEFINE)
                add_definition(includes, directives->items[j].name);
    }
    return &includes->macros;
}

const struct definition *definitions_of(struct includes *includes, struct bytes name) {
    const struct macro *macro = macro_names_get(&macros_of(includes)->by_name, name);
    return macro ? macro->definitions : NULL;
}

static const struct group *body_of(struct includes *includes, struct macro *macro) {
    struct group *body = &macro->body;
    for (const struct definition *at = macro->definitions; at && !macro->is_read; at = at->next) {
        struct group more = pieces_of_macro(includes->arena, at->rest, includes->has_line_comments,
                                            &includes->macros.by_name);
        body->letters |= more.letters;
        for (size_t i = 0; i < more.count; i++)
            *ARENA_PUSH(includes->arena, body->words, body->count) = more.words[i];
    }
    macro->is_read = true;
    return body;
}

/* Of the macro of this name and those that it leads to; none if it is no macro. */
static uint64_t letters_of(struct includes *includes, struct bytes name) {
    struct macro *first = macro_names_get(&includes->macros.by_name, name), **met = NULL;
    size_t count = 0;
    if (!first || first->is_followed)
        return first ? first->letters : 0;
    *ARENA_PUSH(includes->arena, met, count) = first;
    first->visitor = first;
    for (size_t done = 0; done < count; done++) {
        const struct group *body = body_of(includes, met[done]);
        first->letters |= body->letters | met[done]->letters;
        for (size_t i = 0; i < body->count && !met[done]->is_followed; i++) {
            struct macro *next = macro_names_get(&includes->macros.by_name, body->words[i]);
            if (next && next->visitor != first) {
                next->visitor = first;
                *ARENA_PUSH(includes->arena, met, count) = next;
            }
        }
    }
    first->is_followed = true;
    return first->letters;
}

/* The words that may come up while some groups are expanded. */
struct reach {
    struct includes *includes;
    struct macro_names words;
    uint64_t lengths[UINT8_MAX + 1]; /* By first letter: a bit for each length that a word has. */
    struct bytes *list;
    size_t count;
    uint64_t of_pasted; /* The letters of the macros whose names they can be joined to. */
};

static uint64_t length_bit(size_t length) {
    return 1ULL << (length < 63 ? length : 63);
}

/* __has_include itself is followed where it stands, and is refused there if it could be a piece. */
static void add_word(struct reach *reach, struct bytes word) {
    struct token token = {word.data, (uint32_t)word.size, TOKEN_WORD};
    if (macro_names_get(&reach->words, word) || token_is_any(token, source_text_probe_words))
        return;
    macro_names_add(reach->includes->arena, &reach->words, word, reach);
    reach->lengths[(unsigned char)*word.data] |= length_bit(word.size);
    *ARENA_PUSH(reach->includes->arena, reach->list, reach->count) = word;
}

static void add_group(struct reach *reach, const struct group *group) {
    for (size_t i = 0; i < group->count; i++)
        add_word(reach, group->words[i]);
}

/* From two words or more. A built-in macro may stand for any number. */
static bool can_be_joined(const struct reach *reach, struct bytes name) {
    bool starts[UINT8_MAX + 1] = {true};
    if (name.size > UINT8_MAX)
        return true;
    for (size_t start = 0; start < name.size; start++) {
        uint64_t lengths = reach->lengths[(unsigned char)name.data[start]];
        starts[start + 1] |= starts[start] && isdigit((unsigned char)name.data[start]);
        for (size_t size = 1; starts[start] && start + size <= name.size; size++)
            starts[start + size] |=
                (lengths & length_bit(size)) && size < name.size &&
                macro_names_get(&reach->words, (struct bytes){name.data + start, size});
    }
    return starts[name.size];
}

static void complete(struct reach *reach) {
    struct includes *includes = reach->includes;
    const struct macros *macros = macros_of(includes);
    for (size_t done = 0; done < reach->count;) {
        for (; done < reach->count; done++) {
            struct macro *macro = macro_names_get(&macros->by_name, reach->list[done]);
            if (macro)
                add_group(reach, body_of(includes, macro));
        }
        for (size_t i = 0; i < macros->count; i++) {
            struct bytes name = macros->all[i]->name;
            if (name.size && can_be_joined(reach, name)) {
                add_word(reach, name);
                reach->of_pasted |= letters_of(includes, name);
            }
        }
    }
}

static unsigned topics_of_groups(struct includes *includes, struct groups groups,
                                 uint64_t everywhere, uint64_t all) {
    struct reach reach = {.includes = includes};
    unsigned topics = 0;
    for (size_t k = 0; k < groups.count; k++) {
        struct group *group = &groups.items[k];
        for (size_t i = 0; i < group->count; i++)
            group->letters |= letters_of(includes, group->words[i]);
        if (group->letters & PIECES_ARE_PASTED)
            add_group(&reach, group);
    }
    complete(&reach);
    for (size_t i = 0; i < groups.count; i++) {
        uint64_t letters = groups.items[i].letters | everywhere;
        letters |= letters & PIECES_ARE_PASTED ? reach.of_pasted : 0;
        topics |= letters_topics(letters & PIECES_LEAVE_PARENTHESIS_OPEN ? all : letters);
    }
    return topics;
}

static const struct source_text *source_at(const struct includes *includes, size_t index) {
    return &includes->headers[index].file->scanned;
}

static uint64_t with_any_dot(uint64_t letters) {
    return letters | (letters & PIECES_MAY_HAVE_DOT ? PIECES_HAVE_DOT : 0);
}

static uint64_t dot_in_macros(struct includes *includes) {
    const struct macro_names *macros = &macros_of(includes)->by_name;
    uint64_t letters = 0;
    for (size_t i = 0; i < includes->header_count; i++) {
        const struct source_text *source = source_at(includes, i);
        if (!(source->traits.pieces.in_macros & PIECES_MAY_HAVE_DOT))
            continue;
        for (size_t j = 0; j < source->directives.count; j++) {
            struct lexer lexer = {.at = source->directives.items[j].name};
            if (source->directives.items[j].kind == DIRECTIVE_DEFINE)
                letters |=
                    body_of(includes, macro_names_get(macros, token_text(lexer_next(&lexer))))
                        ->letters;
        }
    }
    return letters & PIECES_HAVE_DOT;
}

static bool any_file_has(const struct includes *includes, uint64_t shared, unsigned topics) {
    for (size_t i = 0; i < includes->header_count; i++)
        if (letters_topics(shared | source_at(includes, i)->traits.pieces.in_groups) & topics)
            return true;
    return false;
}

/* Listing the groups of a file is slow. It is done only if all macros together, with the rest of
 * that file, have the letters. */
unsigned definitions_topics(struct includes *includes, unsigned wanted) {
    struct pieces all = {0};
    struct groups groups = {0};
    for (size_t i = 0; i < includes->header_count; i++) {
        const struct pieces *pieces = &source_at(includes, i)->traits.pieces;
        all = (struct pieces){all.in_macros | pieces->in_macros, all.in_groups | pieces->in_groups,
                              all.everywhere | pieces->everywhere};
    }
    uint64_t shared = all.in_macros | all.everywhere, any = with_any_dot(shared | all.in_groups);
    unsigned topics = wanted & letters_topics(any), probe = topics & TOPIC_PROBE;
    if (topics == probe || (all.everywhere & PIECES_LEAVE_PARENTHESIS_OPEN))
        return topics;
    if (shared & PIECES_LEAVE_PARENTHESIS_OPEN)
        shared = any;
    if (!(shared & PIECES_HAVE_DOT) &&
        any_file_has(includes, shared | PIECES_HAVE_DOT, topics & TOPIC_ASSEMBLY))
        shared |= dot_in_macros(includes);
    for (size_t i = 0; i < includes->header_count; i++) {
        const struct source_text *source = source_at(includes, i);
        uint64_t own = source->traits.pieces.in_groups;
        if ((letters_topics(shared | own) & topics & ~probe) ||
            ((letters_topics(shared | with_any_dot(own)) & topics & ~probe) &&
             pieces_may_have_dot(source->text.data, &macros_of(includes)->by_name)))
            pieces_list_groups(includes->arena, source->text.data, includes->has_line_comments,
                               &macros_of(includes)->by_name, &groups);
    }
    return probe |
           (groups.count ? topics & topics_of_groups(includes, groups, all.everywhere, any) : 0);
}

bool definitions_may_paste(struct includes *includes, const char *name) {
    struct reach *reach = macros_of(includes)->of_conditions;
    if (reach)
        return can_be_joined(reach, bytes_of(name));
    reach = includes->macros.of_conditions = ARENA_NEW(includes->arena, struct reach, 1);
    reach->includes = includes;
    for (size_t i = 0; i < includes->header_count; i++) {
        const struct directives *directives = &includes->headers[i].file->scanned.directives;
        for (size_t j = 0; j < directives->count; j++) {
            if (directives->items[j].kind != DIRECTIVE_CONDITION)
                continue;
            struct group line =
                pieces_of_macro(includes->arena, directives->items[j].name,
                                includes->has_line_comments, &includes->macros.by_name);
            add_group(reach, &line);
        }
    }
    complete(reach);
    return can_be_joined(reach, bytes_of(name));
}
