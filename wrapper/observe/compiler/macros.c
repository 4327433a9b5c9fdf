/* Works out which names a macro can give to __has_include. Every definition counts, whether or not
 * it is in force. */
#include "wrapper/observe/compiler/definitions.h"

enum { MOST_NESTED = 8 };

static bool is_built_in(const char *name) {
    return (after_prefix(name, "__") && has_suffix(name, "__")) ||
           matches_any(name, "linux unix i386");
}

/* Also such as _LP64 and __linux. libc++ has a header by a name of that kind. */
static bool may_be_built_in(const char *name) {
    return is_built_in(name) ||
           (*name == '_' && (name[1] == '_' || isupper((unsigned char)name[1])) &&
            !after_prefix(name, "__config"));
}

bool macros_may_define(struct includes *includes, const char *name) {
    return is_built_in(name) || definitions_of(includes, bytes_of(name));
}

/* Within a macro, each word between angle brackets is expanded too. */
static bool has_macro_in_name(struct includes *includes, const char *name) {
    while (*name) {
        size_t length = 0;
        while (is_word(name[length]))
            length++;
        const char *word = arena_copy(includes->arena, name, length);
        if (may_be_built_in(word))
            return true;
        for (const struct definition *definition = definitions_of(includes, bytes_of(word));
             definition; definition = definition->next)
            if (*definition->rest != '(')
                return true;
        name += length ? length : 1;
    }
    return false;
}

static bool add_probe(struct includes *includes, struct directive probe, int depth,
                      struct directives *probes);

static bool add_uses(struct includes *includes, struct directive alias, int depth,
                     struct directives *probes) {
    struct directives uses = {0};
    struct directive like = {DIRECTIVE_PROBE, .is_next = alias.is_next, .is_in_macro = true};
    if (definitions_may_paste(includes, alias.name))
        return inference_refuse(
            includes->inference,
            arena_concat(includes->inference->arena, "macros that may make ", alias.name));
    for (size_t i = 0; i < includes->header_count; i++)
        source_text_probes(includes->arena, includes->headers[i].file->scanned.text, alias.name,
                           like, &uses);
    for (size_t i = 0; i < uses.count; i++)
        if (!add_probe(includes, uses.items[i], depth + 1, probes))
            return false;
    return true;
}

static bool add_values(struct includes *includes, struct directive probe, int depth,
                       struct directives *probes) {
    probe.is_in_macro = true;
    for (const struct definition *definition = definitions_of(includes, bytes_of(probe.name));
         definition; definition = definition->next) {
        struct directive value = probe;
        const char *rest = source_text_skip(
            source_text_operand(includes->arena, source_text_skip(definition->rest), &value));
        if (*rest && *rest != '\n' && !after_prefix(rest, "//"))
            value = (struct directive){probe.kind, OPERAND_UNCLEAR, .name = probe.name};
        if (!add_probe(includes, value, depth + 1, probes))
            return false;
    }
    return true;
}

static bool add_probe(struct includes *includes, struct directive probe, int depth,
                      struct directives *probes) {
    struct inference *inference = includes->inference;
    if (probe.operand == OPERAND_UNCLEAR || depth > MOST_NESTED ||
        (probe.operand == OPERAND_MACRO && is_built_in(probe.name)) ||
        (probe.operand == OPERAND_ANGLED && has_macro_in_name(includes, probe.name)))
        return inference_refuse(
            inference,
            arena_concat(inference->arena, "a file name that macros make, at ", probe.name));
    if (probe.kind == DIRECTIVE_ALIAS)
        return add_uses(includes, probe, depth, probes);
    if (probe.operand == OPERAND_MACRO)
        return add_values(includes, probe, depth, probes);
    *ARENA_PUSH(includes->arena, probes->items, probes->count) = probe;
    return true;
}

bool macros_list_probes(struct includes *includes, struct directives *probes) {
    for (size_t i = 0; i < includes->header_count; i++) {
        const struct directives *directives = &includes->headers[i].file->scanned.directives;
        for (size_t j = 0; j < directives->count; j++) {
            struct directive directive = directives->items[j];
            bool is_quoted_by_gcc = directive.kind == DIRECTIVE_LINE && includes->survey.is_gcc;
            if (directive.kind == DIRECTIVE_INCLUDE || directive.kind == DIRECTIVE_DEFINE ||
                directive.kind == DIRECTIVE_CONDITION ||
                (directive.operand < OPERAND_MACRO && !directive.is_in_macro) ||
                (directive.kind == DIRECTIVE_LINE &&
                 (!is_quoted_by_gcc || !strcmp(directive.name, "__FILE__"))))
                continue;
            if (!add_probe(includes, directive, 0, probes))
                return false;
        }
    }
    return true;
}
