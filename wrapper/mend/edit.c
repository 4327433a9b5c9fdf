#include "wrapper/mend/edit.h"

static bool same_words(const struct flag *flag, const struct flag *others, size_t count) {
    return count == 1 && flag->for_linker == others->for_linker &&
           strvec_equal(flag->words, others->words);
}

static size_t weight_of(const struct flag *flags, size_t count) {
    size_t weight = count * sizeof *flags;
    for (size_t i = 0; i < count; i++)
        weight += strlen(flags[i].text);
    return weight;
}

/* Replacements that feed on each other can multiply a command with every line. */
static bool may_grow(struct flags *flags, size_t index, const struct flag *filled, size_t count) {
    enum { LEAST_ROOM = 256 << 10, MOST_TIMES = 8 };
    if (!flags->most_growth)
        flags->most_growth = LEAST_ROOM + MOST_TIMES * weight_of(flags->items, flags->count);
    size_t before = weight_of(&flags->items[index], 1), after = weight_of(filled, count);
    flags->growth += after > before ? after - before : 0;
    return flags->growth <= flags->most_growth;
}

/* What takes the place of `flag`. False if it stays. */
static bool replacement_for(const struct flag *flag, const struct flags *patterns,
                            const struct flags *replacement, const struct slices *slices,
                            struct flags *result) {
    struct arena *arena = result->arena;
    struct captures captures;
    const struct flag *inner = NULL;
    const char *slice;
    if (!flag_pattern(patterns, flag, &captures) &&
        !((inner = slices_inner_flag(arena, flag, &slice)) &&
          (!slices || strvec_has(slices->meant, slice)) &&
          flag_pattern(patterns, inner, &captures)))
        return false;
    struct flag *filled = ARENA_NEW(arena, struct flag, replacement->count);
    for (size_t i = 0; i < replacement->count; i++)
        filled[i] = flag_fill(arena, &replacement->items[i], &captures);
    if (same_words(inner ? inner : flag, filled, replacement->count))
        return false;
    if (inner) {
        slices_add(result, WORDS(arena, slice), filled, replacement->count);
    } else if (slices && slices->others.count) {
        slices_add(result, slices->others, flag, 1);
        slices_add(result, slices->meant, filled, replacement->count);
    } else {
        result->items = filled;
        result->count = replacement->count;
    }
    return true;
}

static bool substitute(struct flags *flags, const struct flags *patterns,
                       const struct flags *replacement, const struct slices *slices) {
    bool changed = false;
    bool *dropped = !slices || slices->others.count || replacement->count
                        ? NULL
                        : ARENA_NEW(flags->arena, bool, flags->count);
    for (size_t i = flags->count; i--;) {
        struct flags filled = {.arena = flags->arena};
        if (!replacement_for(&flags->items[i], patterns, replacement, slices, &filled))
            continue;
        changed = true;
        if (!slices || !may_grow(flags, i, filled.items, filled.count))
            break;
        if (dropped)
            dropped[i] = true;
        else
            flags_splice(flags, i, filled.items, filled.count);
    }
    if (dropped)
        flags_remove(flags, dropped);
    return changed;
}

bool edit_flags(struct flags *flags, const struct rule *rule, const struct slices *slices) {
    struct arena *arena = flags->arena;
    bool changed = false;
    if (rule->of[KEY_DROP].count) {
        struct flags patterns = flags_parse(arena, rule_text(arena, rule, KEY_DROP));
        changed |= substitute(flags, &patterns, &(struct flags){0}, slices);
    }
    for (size_t i = 0; i < rule->of[KEY_REPLACE].count; i++) {
        const char *line = rule->of[KEY_REPLACE].items[i], *arrow = strstr(line, "=>");
        struct flags patterns = flags_parse(arena, arena_copy(arena, line, (size_t)(arrow - line)));
        struct flags replacement = flags_parse(arena, arrow + 2);
        changed |= substitute(flags, &patterns, &replacement, slices);
    }
    if (!rule->of[KEY_ADD].count)
        return changed;
    /* Added flags go last, where they override; unless they are there already. */
    struct flags added = flags_parse(arena, rule_text(arena, rule, KEY_ADD));
    if (slices && slices->others.count) {
        struct flags for_all = added;
        added = (struct flags){.arena = arena};
        slices_add(&added, slices->meant, for_all.items, for_all.count);
    }
    bool present = added.count <= flags->count;
    for (size_t i = 0; present && i < added.count; i++)
        present = !strcmp(flags->items[flags->count - added.count + i].text, added.items[i].text);
    if (!present && slices)
        flags_splice(flags, flags->count, added.items, added.count);
    return changed || !present;
}
