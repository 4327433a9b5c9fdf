#include "wrapper/mend/rejected.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/flag_lists.h"
#include "wrapper/mend/libraries.h"
#include "wrapper/mend/trial.h"

/* Their values differ from one compile to the next, and do not decide whether they are accepted. */
static const char with_any_value[] = "-fmodule-map-file=* -fmodule-name=*";

static struct flag pattern_for(struct arena *arena, const struct flag *flag) {
    if (!matches_any(flag->text, with_any_value))
        return *flag;
    const char *text = arena_format(arena, "%.*s=*", (int)strcspn(flag->text, "="), flag->text);
    return (struct flag){.text = text, .words = WORDS(arena, text)};
}

static bool is_in_any(struct strvec lists, const struct flag *flag) {
    for (size_t i = 0; i < lists.count && !flag->for_linker; i++)
        if (flag_list_has(flag_list_named(lists.items[i]), flag->text))
            return true;
    return false;
}

struct flags rejected_suspects(const struct flags *flags, const struct rule *rule) {
    struct arena *arena = flags->arena;
    struct strvec words = rule_words(arena, rule, KEY_DROP_REJECTED), lists = {0}, others = {0};
    for (size_t i = 0; i < words.count; i++)
        strvec_push(arena, flag_list_named(words.items[i]) ? &lists : &others, words.items[i]);
    struct command *command = ARENA_NEW(arena, struct command, 1);
    *command = command_parse(arena, others);
    struct flags named = flags_of(arena, command), suspects = {.arena = arena};
    struct flags dropped = flags_parse(arena, rule_text(arena, rule, KEY_DROP));
    struct captures captures;
    for (const struct flag *flag = flags->items; flag < flags->items + flags->count; flag++)
        if (!flag->is_input && (is_in_any(lists, flag) || flag_pattern(&named, flag, &captures)) &&
            !flag_pattern(&dropped, flag, &captures) && !flag_pattern(&suspects, flag, &captures))
            *ARENA_PUSH(arena, suspects.items, suspects.count) = pattern_for(arena, flag);
    return suspects;
}

/* The build may have made the library since the linker was last asked. */
static bool is_found(const struct step *step, const struct flags *flags, const struct flag *flag) {
    const char *name = after_prefix(flag->text, "-l");
    if (!name)
        return false;
    struct library_path path = library_path_of(flags, !strcmp(step_identity(step).os, "darwin"));
    return library_find(&path, name);
}

const struct rule *rejected_as_drops(const struct step *step, const struct flags *flags,
                                     const struct rule *rule, const struct flags *suspects,
                                     bool *may_change) {
    struct arena *arena = step->arena;
    for (size_t i = 0; i < suspects->count; i++)
        *may_change |= flag_is_for_link(&suspects->items[i]);
    if (trial_of_suspects(step, flags, suspects, suspects, ALONE) ||
        trial_of_suspects(step, flags, suspects, suspects, WITH_MODIFIERS))
        return rule;
    const struct flags none = {0};
    /* A modifier may itself be rejected, and be for a later rule to drop. */
    enum company company =
        trial_of_suspects(step, flags, suspects, &none, WITH_MODIFIERS) ? WITH_MODIFIERS : ALONE;
    /* Where the empty program fails for another reason, nothing is learned. */
    if (company == ALONE && !trial_of_suspects(step, flags, suspects, &none, ALONE)) {
        *may_change = true;
        return rule;
    }
    struct rule *copy = ARENA_NEW(arena, struct rule, 1);
    *copy = *rule;
    copy->of[KEY_DROP] = (struct strvec){0};
    strvec_extend(arena, &copy->of[KEY_DROP], rule->of[KEY_DROP]);
    for (size_t i = 0; i < suspects->count; i++) {
        struct flags one = {.items = &suspects->items[i], .count = 1};
        struct strvec words = {0};
        if (is_found(step, flags, one.items) ||
            trial_of_suspects(step, flags, suspects, &one, company))
            continue;
        flag_spell(arena, one.items, &words);
        struct bytes line = response_join(arena, words);
        strvec_push(arena, &copy->of[KEY_DROP], arena_copy(arena, line.data, line.size));
    }
    return copy;
}
