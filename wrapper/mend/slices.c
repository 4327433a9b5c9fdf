#include "wrapper/mend/slices.h"

#include "cache/util/paths.h"

/* -Xarch_ takes one word, and no option that chooses what the driver does. NULL if it cannot. */
static const char *as_one_word(struct arena *arena, const struct flag *flag) {
    struct strvec words = {0};
    flag_spell(arena, flag, &words);
    if (flag->is_input || matches_any(flag->text, "-arch* -X* -o* -x* -M* -c -S -E --target*"))
        return NULL;
    if (words.count == 2 && matches_any(words.items[0], "-framework -weak_framework"))
        return arena_concat(arena, "-Wl,", strvec_join(arena, words, ','));
    if (words.count == 2 &&
        matches_any(words.items[0], "-D -U -I -F -L -l -isystem -iquote -idirafter -include"))
        return arena_concat(arena, words.items[0], words.items[1]);
    return words.count == 1 ? words.items[0] : NULL;
}

static bool can_be_split(struct arena *arena, const struct rule *rule) {
    struct strvec lines = WORDS(arena, rule_text(arena, rule, KEY_DROP));
    strvec_push(arena, &lines, rule_text(arena, rule, KEY_ADD));
    for (size_t i = 0; i < rule->of[KEY_REPLACE].count; i++) {
        const char *line = rule->of[KEY_REPLACE].items[i], *arrow = strstr(line, "=>");
        ADD_WORDS(arena, &lines, arena_copy(arena, line, (size_t)(arrow - line)), arrow + 2);
    }
    struct flags flags = flags_parse(arena, strvec_join(arena, lines, ' '));
    for (size_t i = 0; i < flags.count; i++)
        if (!as_one_word(arena, &flags.items[i]))
            return false;
    return !rule->of[KEY_TRANSLATE].count && !rule->of[KEY_USE].count;
}

bool slices_meet(struct situation *situation, const struct rule *rule, struct slices *slices) {
    struct arena *arena = situation->step->arena;
    struct strvec names = {0};
    *slices = (struct slices){0};
    FOR_ARGUMENTS (argument, &situation->step->command)
        if (!strcmp(argument->option->name, "-arch") && !strvec_has(names, argument->value))
            strvec_push(arena, &names, argument->value);
    if (names.count < 2 || strcmp(situation_identity(situation)->os, "darwin") != 0)
        return compiler_meets(situation, rule);
    for (size_t i = 0; i < names.count; i++) {
        struct situation alone = *situation;
        alone.identity.architectures = WORDS(arena, architecture_word(arena, names.items[i]));
        strvec_push(arena, compiler_meets(&alone, rule) ? &slices->meant : &slices->others,
                    names.items[i]);
    }
    return slices->meant.count && (!slices->others.count || can_be_split(arena, rule));
}

const struct flag *slices_inner_flag(struct arena *arena, const struct flag *flag,
                                     const char **slice) {
    *slice = flag->words.count == 2 ? after_prefix(flag->words.items[0], "-Xarch_") : NULL;
    if (!*slice || flag->for_linker)
        return NULL;
    struct command *command = ARENA_NEW(arena, struct command, 1);
    *command = command_parse(arena, WORDS(arena, flag->words.items[1]));
    struct flags inner = flags_of(arena, command);
    return inner.count == 1 ? inner.items : NULL;
}

void slices_add(struct flags *into, struct strvec names, const struct flag *items, size_t count) {
    struct arena *arena = into->arena;
    for (size_t i = 0; i < names.count * count; i++) {
        const struct flag *item = &items[i % count];
        const char *word = as_one_word(arena, item);
        struct flag flag = {.words =
                                WORDS(arena, arena_concat(arena, "-Xarch_", names.items[i / count]),
                                      word ? word : "")};
        flag.text = strvec_join(arena, flag.words, ' ');
        /* What a wildcard matched may be a flag that cannot be split. It stays for all. */
        if (word || i < count)
            *ARENA_PUSH(arena, into->items, into->count) = word ? flag : *item;
    }
}
