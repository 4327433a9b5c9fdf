#include "wrapper/step/defines.h"

#include "cache/util/paths.h"
#include "cache/util/table.h"
#include "wrapper/args/command.h"
#include "wrapper/args/words.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/step/sealed.h"

#include <ctype.h>

/* One that can draw no diagnostic of its own, and that compilers give no meaning to. */
static bool is_harmless_definition(const char *text) {
    static const char *const special = "defined and and_eq bitand bitor compl not "
                                       "not_eq or or_eq xor xor_eq";
    struct bytes name = macro_name(text);
    char copy[128] = "";
    if (!name.size || name.size >= sizeof copy || isdigit((unsigned char)*text))
        return false;
    memcpy(copy, text, name.size);
    for (size_t i = 0; i < name.size; i++)
        if (!is_word(copy[i]))
            return false;
    if (*copy == '_' || matches_any(copy, special) || (text[name.size] && text[name.size] != '='))
        return false;
    bool quoted = false;
    for (const char *c = text + name.size; *c; c++) {
        quoted ^= *c == '"';
        if (!isalnum((unsigned char)*c) && !strchr(quoted ? "\"=_-+.,:/@ " : "\"=_-+.", *c))
            return false;
        /* A literal's prefix or suffix, or __VA_ARGS__. */
        if (*c == '"' ? isalnum((unsigned char)c[quoted ? -1 : 1]) || (!quoted && c[1] == '_')
                      : !quoted && after_prefix(c, "__"))
            return false;
    }
    return !quoted;
}

/* The field's macro, or NULL if the field counts even though nothing uses that. */
static const char *ignorable_macro(struct arena *arena, const char *field) {
    const char *definition = after_prefix(field, FIELD_FLAG "-D");
    return definition && is_harmless_definition(definition)
               ? arena_copy(arena, definition, macro_name(definition).size)
               : NULL;
}

/* Each costs a search of the other definitions, and of every file that the step read. */
enum { MOST_UNCHECKED_MACROS = 256 };

/* Adds the macros that `these` defines otherwise than `those`, and lists the other words in
 * `shared`. Fails if a macro may not be ignored. */
static bool add_macros(struct arena *arena, struct strvec these, struct strvec those,
                       struct strvec *macros, struct strvec *shared) {
    struct table known = {0};
    for (size_t i = 0; i < those.count; i++)
        table_put(arena, &known, bytes_of(those.items[i]), arena);
    for (size_t i = 0; i < these.count; i++) {
        const char *word = these.items[i];
        if (table_get(&known, bytes_of(word))) {
            strvec_push(arena, shared, word);
            continue;
        }
        const char *macro = ignorable_macro(arena, shown_field(word));
        if (!macro || count_containing(these, macro) > 1 || count_containing(those, macro) > 1)
            return false;
        if (!strvec_has(*macros, macro))
            strvec_push(arena, macros, macro);
        if (macros->count > MOST_UNCHECKED_MACROS)
            return false;
    }
    return true;
}

bool defines_list_differing(struct arena *arena, struct strvec before, struct strvec now,
                            struct strvec *macros) {
    struct strvec kept = {0}, inherited = {0};
    return add_macros(arena, before, now, macros, &kept) &&
           add_macros(arena, now, before, macros, &inherited) && strvec_equal(kept, inherited);
}

/* What shows of it may be ignored only if the field itself may. */
static const char *sealed_define(struct arena *arena, const char *field) {
    size_t length = macro_name(field).size;
    if (!field[length] || is_sealed(field))
        return field;
    const char *value = ignorable_macro(arena, field) ? "=..." : "=(...)";
    return seal_of(arena, (struct strvec){&field, 1},
                   arena_concat(arena, arena_copy(arena, field, length), value));
}

struct strvec defines_seal(struct arena *arena, struct strvec defines) {
    struct strvec sealed = {0};
    for (size_t i = 0; i < defines.count; i++)
        strvec_push(arena, &sealed, sealed_define(arena, defines.items[i]));
    return sealed;
}

struct strvec defines_unseal(struct arena *arena, struct strvec stored, struct strvec now) {
    struct table by_seal = {0};
    struct strvec opened = {0};
    if (!has_seal(stored))
        return stored;
    for (size_t i = 0; i < now.count; i++)
        table_put(arena, &by_seal, bytes_of(sealed_define(arena, now.items[i])), &now.items[i]);
    for (size_t i = 0; i < stored.count; i++) {
        const char **own = table_get(&by_seal, bytes_of(stored.items[i]));
        strvec_push(arena, &opened, own ? *own : stored.items[i]);
    }
    return opened;
}
