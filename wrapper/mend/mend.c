#include "wrapper/mend/mend.h"

#include "cache/trace/stamp.h"
#include "cache/util/paths.h"
#include "wrapper/mend/darwin.h"
#include "wrapper/mend/edit.h"
#include "wrapper/mend/libraries.h"
#include "wrapper/mend/long_command.h"
#include "wrapper/mend/openmp.h"
#include "wrapper/mend/rejected.h"
#include "wrapper/mend/trial.h"

struct mender {
    struct step *step;
    struct mending *mending;
    struct situation situation;
    struct slices slices; /* Of the rule that is being applied. */
    bool has_flags;       /* They are listed only once a rule needs them. */
    bool candidate; /* The rule just tried might fire for words that the memo takes for the same. */
    bool circumstantial; /* The same words might be mended otherwise another time. */
    /* Whether it is a probe of the kind that is written by hand. */
    bool probe_is_known[ALTERATION_COUNT], is_likely_probe[ALTERATION_COUNT];
    const char *runaway; /* What to say of the rule that made the command grow past all bounds. */
};

static bool switch_compiler(struct mender *mender, const struct rule *rule) {
    struct step *step = mender->step;
    struct compiler other;
    const char *problem, *name = rule_words(step->arena, rule, KEY_USE).items[0];
    if (strchr(name, '/') && rule->file)
        name = path_join(step->arena, path_parent(step->arena, rule->file), name);
    if (compiler_find_like(&step->store->memo, name, &step->compiler, mender->mending->self, &other,
                           &problem)) {
        mender->mending->problem =
            arena_format(step->arena, "%s: rule %s: use: %s", rule_origin(step->arena, rule),
                         rule->name, problem);
        return false;
    }
    if (!strcmp(other.path, step->compiler.path))
        return false;
    step->compiler = other;
    mender->situation.identified = false;
    mender->situation.as_fallback |= rule->of[KEY_FAILURE].count > 0;
    return true;
}

static bool translates(const struct rule *rule, const char *kinds) {
    return rule->of[KEY_TRANSLATE].count && matches_any(rule->of[KEY_TRANSLATE].items[0], kinds);
}

static bool finds_library(struct mender *mender, const char *name) {
    struct situation *situation = &mender->situation;
    struct library_path path =
        library_path_of(&situation->flags, !strcmp(situation_identity(situation)->os, "darwin"));
    const char *stem = after_prefix(name, "lib");
    mender->circumstantial = true;
    return library_find(&path, name) || (stem && library_find(&path, stem));
}

/* May add the folders in which libomp was found. */
static bool can_use_libomp(struct mender *mender, const struct rule *rule) {
    struct situation *situation = &mender->situation;
    const struct identity *identity = situation_identity(situation);
    mender->circumstantial = true;
    return (translates(rule, "libomp-first") || !strcmp(identity->os, "darwin") ||
            !is_content_with_libgomp(&situation->flags)) &&
           provide_libomp(mender->step, identity, &situation->flags);
}

static bool is_probe(struct mender *mender, enum alteration alteration) {
    if (!mender->probe_is_known[alteration] && !mender->situation.probe)
        mender->is_likely_probe[alteration] =
            probe_sign(mender->step, alteration, !mender->mending->pretend);
    mender->probe_is_known[alteration] = true;
    mender->circumstantial |= mender->is_likely_probe[alteration];
    return mender->situation.probe || mender->is_likely_probe[alteration];
}

/* A command that is written for another compiler has failed already, so it is no probe to spare. */
static bool spares_probe(struct mender *mender, const struct rule *rule) {
    /* A small OpenMP program looks like a probe. If it links anyway, the answer does not change. */
    if (translates(rule, "libomp-first") &&
        openmp_links_as_typed(mender->step, &mender->situation.flags))
        return false;
    return !rule_suits_probes(rule) && !mender->situation.as_fallback &&
           is_probe(mender,
                    rule_says_yes(rule, KEY_CAUTIOUS) ? ALTER_BY_CAUTIOUS_RULE : ALTER_BY_RULE);
}

/* The flags that a rule is about: those that it would change, and those that it asks for. */
static struct flags patterns_of(struct arena *arena, const struct rule *rule) {
    struct strvec lines = {0};
    strvec_extend(arena, &lines, rule->of[KEY_HAS]);
    strvec_extend(arena, &lines, rule->of[KEY_DROP]);
    for (size_t i = 0; i < rule->of[KEY_REPLACE].count; i++) {
        const char *line = rule->of[KEY_REPLACE].items[i];
        strvec_push(arena, &lines, arena_copy(arena, line, (size_t)(strstr(line, "=>") - line)));
    }
    return flags_parse(arena, strvec_join(arena, lines, ' '));
}

static bool works_as_typed(struct mender *mender, const struct rule *rule) {
    struct situation *situation = &mender->situation;
    struct step *step = mender->step;
    const struct flags *flags = &situation->flags;
    const char *wanted = rule_text(step->arena, rule, KEY_UNLESS_WORKS);
    bool always = !strcmp(wanted, "always");
    struct flags patterns = flags_parse(step->arena, always ? "" : wanted);
    bool links_libgomp =
        step->command.mode == MODE_LINK && rule->of[KEY_NEEDS].count && flags_have(flags, "-lgomp");
    bool works = translates(rule, "libomp-first");
    if (!works && (always || flags_find(flags, &patterns))) {
        patterns = patterns_of(step->arena, rule);
        works = trial_of_flags(step, flags, &patterns) ||
                (step->command.mode != MODE_LINK &&
                 trial_of_suspects(step, flags, &patterns, &patterns, WITH_MODIFIERS));
    }
    mender->circumstantial |= works;
    if (works && (links_libgomp || translates(rule, "libomp-first")))
        return !openmp_link_is_broken(step, situation_identity(situation), flags);
    return works;
}

static const struct compiler_family *translator_of(const struct rule *rule) {
    return rule->of[KEY_TRANSLATE].count ? family_translating(rule->of[KEY_TRANSLATE].items[0])
                                         : NULL;
}

static bool translate_by_family(struct mender *mender, const struct rule *rule) {
    const struct compiler_family *family = translator_of(rule);
    struct arena *arena = mender->step->arena;
    const char *warning = NULL;
    struct strvec words = flags_spell(&mender->situation.flags);
    struct strvec translated = family->translate(mender->step->store, &mender->step->compiler,
                                                 rule->of[KEY_TRANSLATE].items[0], words, &warning);
    bool is_same = strvec_equal(words, translated);
    if ((is_same && !mender->step->command.expansion.file_count) || spares_probe(mender, rule) ||
        (!is_same && trial_of_dry_run(mender->step, family, words)))
        return false;
    if (warning)
        mender->mending->warning = warning;
    struct command *command = ARENA_NEW(arena, struct command, 1);
    *command = command_parse(arena, translated);
    mender->situation.flags = flags_of(arena, command);
    return true;
}

/* Returns whether it has replaced the flags whole. */
static bool translate(struct mender *mender, const struct rule *rule) {
    struct situation *situation = &mender->situation;
    /* It may depend on what the memo's key lacks, such as folders or an options file's words. */
    mender->candidate = true;
    if (translator_of(rule))
        return translate_by_family(mender, rule);
    mender->circumstantial |= translates(rule, "version-script");
    if (translates(rule, "libomp-first"))
        openmp_put_libomp_first(mender->step, situation_identity(situation), &situation->flags);
    else if (translates(rule, "long-includes"))
        long_command_shorten(mender->step, &situation->flags);
    else
        darwin_translate(mender->step, rule->of[KEY_TRANSLATE].items[0], &situation->flags,
                         mender->mending->pretend);
    return false;
}

static void list_drops(struct mender *mender, const struct rule *rule) {
    struct mending *mending = mender->mending;
    struct arena *arena = mender->step->arena;
    struct flags patterns = flags_parse(arena, rule_text(arena, rule, KEY_DROP));
    for (size_t i = 0; i < patterns.count; i++) {
        const struct flag *flag = flags_find(
            &mender->situation.flags, &(struct flags){.items = &patterns.items[i], .count = 1});
        struct strvec words = {0};
        if (!flag || is_probe(mender, ALTER_BY_RULE))
            continue;
        flag_spell(arena, flag, &words);
        if (mender->slices.others.count)
            ADD_WORDS(arena, &words, "for", strvec_join(arena, mender->slices.meant, '+'));
        *ARENA_PUSH(arena, mending->drops, mending->drop_count) =
            (struct drop){rule, patterns.items[i].text, strvec_join(arena, words, ' ')};
    }
}

/* The conditions, from the cheapest on. */
static bool fires(struct mender *mender, const struct rule *rule) {
    struct situation *situation = &mender->situation;
    const struct strvec *of = rule->of;
    return command_meets(situation, rule) &&
           (!translates(rule, "long-includes") ||
            long_command_is_possible(&mender->step->command)) &&
           (of[KEY_TRANSLATE].count || of[KEY_USE].count ||
            edit_flags(&situation->flags, rule, NULL)) &&
           slices_meet(situation, rule, &mender->slices) &&
           (translator_of(rule) || !spares_probe(mender, rule)) &&
           !(of[KEY_UNLESS_LIBRARY].count &&
             finds_library(mender, of[KEY_UNLESS_LIBRARY].items[0])) &&
           !works_as_typed(mender, rule) && (!of[KEY_NEEDS].count || can_use_libomp(mender, rule));
}

/* The rule as it stands for this command. */
static const struct rule *with_rejected_flags(struct mender *mender, const struct rule *rule) {
    struct situation *situation = &mender->situation;
    if (!rule->of[KEY_DROP_REJECTED].count || !command_meets(situation, rule))
        return rule;
    struct flags suspects = rejected_suspects(&situation->flags, rule);
    if (!suspects.count || !slices_meet(situation, rule, &mender->slices) ||
        spares_probe(mender, rule))
        return rule;
    return rejected_as_drops(mender->step, &situation->flags, rule, &suspects, &mender->candidate);
}

static bool apply(struct mender *mender, const struct rule *rule) {
    struct situation *situation = &mender->situation;
    struct mending *mending = mender->mending;
    struct arena *arena = mender->step->arena;
    if (!mender->has_flags)
        situation->flags = flags_of(arena, &mender->step->command);
    mender->has_flags = true;
    rule = with_rejected_flags(mender, rule);
    if (!fires(mender, rule))
        return false;
    size_t splices = situation->flags.splices;
    list_drops(mender, rule);
    edit_flags(&situation->flags, rule, &mender->slices);
    if (situation->flags.growth > situation->flags.most_growth) {
        if (!mender->runaway)
            mender->runaway = arena_format(
                arena, "%s: rule %s: its replacements multiply the command, so no rule is applied",
                rule_origin(arena, rule), rule->name);
        return false;
    }
    bool changed = rule->of[KEY_TRANSLATE].count && translate(mender, rule);
    changed |= situation->flags.splices != splices;
    if (rule->of[KEY_USE].count)
        changed |= switch_compiler(mender, rule);
    if (changed)
        *ARENA_PUSH(arena, mending->fired.items, mending->fired.count) = *rule;
    return changed;
}

/* Everything that decides which built-in rules fire: no file names, so that one answer serves a
 * whole build. */
static struct bytes describe(const struct mender *mender) {
    const struct step *step = mender->step;
    const struct command *command = &step->command;
    struct buffer key = {.arena = step->arena};
    struct bytes text = rules_built_in_text();
    uint64_t version = version_of(&step->store->memo, step->compiler.path);
    put_word(&key, hash_of(text.data, text.size, version));
    put_string(&key, step->compiler.path);
    put_string(&key, step->settings->of[SETTING_DISABLE_RULES].text);
    put_number(&key, step->side);
    put_number(&key, mender->situation.as_fallback * 2U + command_compiles(command));
    put_number(&key, long_command_is_possible(command));
    put_string(&key, command_compiles(command) ? path_extension(command->source->value) : "");
    for (size_t i = 0; i < mender->mending->of_user.count; i++)
        put_string(&key, mender->mending->of_user.items[i].name);
    for (size_t i = 0; i < mender->mending->fired.count; i++)
        for (int action = KEY_DROP; action <= KEY_USE; action++)
            put_strvec(&key, mender->mending->fired.items[i].of[action]);
    FOR_ARGUMENTS (argument, command) {
        if (argument->option->role > ROLE_PLAIN && argument->option->role != ROLE_MODE)
            continue;
        put_string(&key, argument->option->name);
        put_string(&key, argument->value);
    }
    return buffer_bytes(&key);
}

/* Parsing them all would cost a tenth of a hit, so the memo says which are worth it. */
static void apply_built_in(struct mender *mender) {
    struct step *step = mender->step;
    struct rule_set chosen = {0}, none = {0};
    struct bytes key = describe(mender);
    bool known = memo_get(&step->store->memo, MEMO_RULES, key, &chosen, sizeof chosen);
    if (known && !memcmp(&chosen, &none, sizeof none))
        return;
    struct rules rules = rules_built_in(step->arena, step->settings, mender->mending->of_user,
                                        known ? &chosen : NULL, NULL);
    mender->circumstantial = false;
    for (const struct rule *rule = rules.items; rule && rule < rules.items + rules.count; rule++) {
        mender->candidate = false;
        if (!rule->of[KEY_FAILURE].count && (apply(mender, rule) || mender->candidate))
            chosen.bits[rule->number / 8] |= 1U << rule->number % 8;
    }
    if (!known && !mender->circumstantial && !mender->runaway &&
        !mender->situation.flags.has_linker_response &&
        !(mender->situation.identified && !mender->situation.identity.family))
        memo_put(&step->store->memo, MEMO_RULES, key, &chosen, sizeof chosen);
}

void mend(struct step *step, struct mending *mending) {
    bool enabled = step->settings->of[SETTING_MEND].number;
    if ((!enabled && !mending->fallback_choice) || step->command.expansion.is_ambiguous)
        return;
    bool had_response_file = step->command.expansion.file_count;
    struct compiler chosen = step->compiler;
    struct mender mender = {
        step, mending, .situation = {step, probe_of(step), mending->as_fallback, .flags = {0}}};
    if (mender.situation.probe == PROBE_TOOLCHAIN)
        return;
    for (size_t i = 0; enabled && i < mending->of_user.count; i++)
        if (!mending->of_user.items[i].of[KEY_FAILURE].count)
            apply(&mender, &mending->of_user.items[i]);
    mending->fallback_fired = mending->fallback_choice && apply(&mender, mending->fallback_choice);
    if (enabled && !mender.runaway && !mender.situation.probe &&
        !mender.is_likely_probe[ALTER_BY_RULE])
        apply_built_in(&mender);
    if (mender.runaway) {
        step->compiler = chosen;
        mending->problem = mender.runaway;
        mending->fired.count = mending->drop_count = 0;
        mending->fallback_fired = false;
    }
    if (!mending->fired.count)
        return;
    step->command = step_parse(step, flags_spell(&mender.situation.flags));
    step->needs_response_file |=
        (had_response_file || mender.situation.flags.has_linker_response) &&
        !step_family(step)->has_own_syntax;
}

static const char *substitute_text(struct arena *arena, const char *text, const char *name,
                                   const char *value) {
    const char *at = strstr(text, name);
    return at ? arena_format(arena, "%.*s%s%s", (int)(at - text), text, value, at + strlen(name))
              : text;
}

static const char *note_of(struct situation *situation, const struct rule *rule,
                           struct bytes diagnostics) {
    const struct step *step = situation->step;
    struct arena *arena = step->arena;
    if (rule->of[KEY_DIAGNOSE].count) {
        struct flags flags = flags_of(arena, &step->command);
        return diagnose_architecture(&flags, situation_identity(situation), diagnostics);
    }
    const char *note = rule_text(arena, rule, KEY_NOTE);
    struct flags patterns = flags_parse(arena, rule_text(arena, rule, KEY_HAS));
    const struct flag *flag = flags_find(&situation->flags, &patterns);
    if (strstr(note, "{arch}"))
        note =
            substitute_text(arena, note, "{arch}",
                            strvec_join(arena, situation_identity(situation)->architectures, '+'));
    if (strstr(note, "{gpus}")) {
        const struct compiler_family *family = situation_identity(situation)->family;
        struct strvec gpus = family && family->list_gpus
                                 ? family->list_gpus(step->store, &step->compiler)
                                 : (struct strvec){0};
        note = substitute_text(arena, note, "{gpus}", strvec_join(arena, gpus, ' '));
    }
    note = substitute_text(arena, note, "{compiler}", step->compiler.name);
    return substitute_text(arena, note, "{flag}",
                           flag ? strvec_join(arena, flag->words, ' ') : "the flag");
}

const char *mend_explain_failure(const struct step *step, const struct command *typed,
                                 struct rules of_user, enum failure failure,
                                 struct bytes diagnostics) {
    struct arena *arena = step->arena;
    struct situation situation = {step, probe_of(step), .flags = flags_of(arena, typed)};
    if (situation.probe || !step->settings->of[SETTING_MEND].number || probe_is_likely(step, true))
        return NULL;
    const struct rules lists[] = {of_user,
                                  rules_built_in(arena, step->settings, of_user, NULL, NULL)};
    for (const struct rules *list = lists; list < lists + COUNT(lists); list++) {
        for (size_t i = 0; i < list->count; i++) {
            const struct rule *rule = &list->items[i];
            const char *note;
            if ((rule->of[KEY_NOTE].count || rule->of[KEY_DIAGNOSE].count) &&
                command_meets(&situation, rule) &&
                failure_meets(arena, rule, failure, &diagnostics) &&
                compiler_meets(&situation, rule) && (note = note_of(&situation, rule, diagnostics)))
                return note;
        }
    }
    return NULL;
}
