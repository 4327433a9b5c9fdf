#include "wrapper/args/options.h"

#include "cache/util/paths.h"

const struct option option_unknown = {"", FORM_JOINED, ROLE_OPAQUE, TRAIT_UNKNOWN, NULL};
const struct option option_input = {"", FORM_JOINED, ROLE_INPUT, 0, "input"};

static bool fits(const struct option *option, const char *rest, const char **value) {
    *value = rest;
    switch (option->form) {
    case FORM_FLAG:
        return !*rest;
    case FORM_TOGGLE:
        return !*rest || *rest == '=';
    case FORM_JOINED:
        return true;
    case FORM_SEPARATE:
    case FORM_EITHER:
        *value = *rest ? rest : NULL;
        return !*rest || option->form == FORM_EITHER;
    case FORM_LONG:
        *value = *rest ? rest + 1 : NULL;
        return !*rest || (*rest == '=' && rest[1]);
    }
    return false;
}

/* Every name that `word` starts with sorts at or before it, the longest last. */
static const struct option *search(const struct dialect *dialect, const char *word,
                                   const char **value) {
    const struct option *table = dialect->options;
    size_t low = 0, high = dialect->option_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(table[middle].name, word) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    while (low-- && table[low].name[1] == word[1]) {
        const char *rest = after_prefix(word, table[low].name);
        if (rest && fits(&table[low], rest, value))
            return &table[low];
    }
    return NULL;
}

const struct option *option_find(const char *word, const char **value) {
    const struct option *option =
        option_find_in(&(struct dialect){option_table, option_count, NULL, false}, word, value);
    const struct option *listed = option == &option_unknown ? option_find_listed(word) : NULL;
    return listed ? listed : option;
}

const struct option *option_find_in(const struct dialect *dialect, const char *word,
                                    const char **value) {
    if (word[0] != '-' || !word[1]) {
        *value = word;
        return &option_input;
    }
    const struct option *option = search(dialect, word, value);
    const char *negated = option ? NULL : after_prefix(word, "-fno-");
    char positive[80] = "-f";
    if (negated && strlen(negated) + 3 <= sizeof positive) {
        memcpy(positive + 2, negated, strlen(negated) + 1);
        option = search(dialect, positive, value);
        option = option && option->form == FORM_TOGGLE ? option : NULL;
    }
    if (!option || option->form == FORM_TOGGLE)
        *value = word;
    return option ? option : &option_unknown;
}

const char *option_spell(struct arena *arena, const struct option *option, const char *value) {
    if (option->form == FORM_TOGGLE || !*option->name)
        return value;
    bool spaced = option->form == FORM_SEPARATE || (option->form == FORM_EITHER && option->name[2]);
    const char *joint = option->form == FORM_LONG ? "=" : spaced ? " " : "";
    return arena_concat(arena, *joint ? arena_concat(arena, option->name, joint) : option->name,
                        value);
}
