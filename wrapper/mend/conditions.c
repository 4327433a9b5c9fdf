#include "wrapper/mend/conditions.h"

#include "cache/util/paths.h"
#include "wrapper/mend/typing.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>

const struct identity *situation_identity(struct situation *situation) {
    if (!situation->identified)
        situation->identity = step_identity(situation->step);
    situation->identified = true;
    return &situation->identity;
}

static bool any_glob(struct strvec patterns, const char *text) {
    for (size_t i = 0; i < patterns.count; i++)
        if (fnmatch(patterns.items[i], text, 0) == 0)
            return true;
    return false;
}

static bool is_kind_of_step(const struct step *step, const char *kinds) {
    const struct command *command = &step->command;
    bool compiles = command_compiles(command);
    bool both = step->side == SIDE_BOTH || step_family(step)->with_host;
    return !*kinds || ((both || step->side == SIDE_HOST) && matches_any("host", kinds)) ||
           ((both || step->side == SIDE_DEVICE) && matches_any("device", kinds)) ||
           (compiles && matches_any("compile", kinds)) ||
           (command->mode == MODE_LINK && !(both && compiles) && matches_any("link", kinds));
}

/* The globs that a pattern stands for. A folder stands for all that lies below it. */
static void add_globs(const struct step *step, const struct rule *rule, const char *pattern,
                      struct strvec *globs) {
    struct arena *arena = step->arena;
    const char *stars = strstr(pattern, "**/");
    /* Two stars may also stand for no folder at all. */
    if (stars)
        add_globs(step, rule,
                  arena_format(arena, "%.*s%s", (int)(stars - pattern), pattern, stars + 3), globs);
    if (has_suffix(pattern, "/"))
        pattern = arena_concat(arena, pattern, "*");
    strvec_push(arena, globs, pattern);
    if (!strchr(path_name(pattern), '*'))
        strvec_push(arena, globs, arena_concat(arena, pattern, "/*"));
    if (!matches_any(pattern, ". .. ./* ../* *//* */./* */../*"))
        return;
    const char *folders[] = {rule->file ? path_parent(arena, rule->file) : NULL, step->cwd};
    for (size_t i = 0; i < COUNT(folders); i++) {
        const char *whole = folders[i] ? path_tidy(arena, folders[i], pattern) : NULL;
        if (whole)
            ADD_WORDS(arena, globs, whole, arena_concat(arena, whole, "/*"));
    }
}

/* As typed, from any of its folders on; or whole. */
static bool source_matches(const struct step *step, struct strvec patterns, const struct rule *rule,
                           const char *path) {
    for (const char *tail = path; tail; tail = strchr(tail, '/') ? strchr(tail, '/') + 1 : NULL)
        if (any_glob(patterns, tail))
            return true;
    const char *whole = path_tidy(step->arena, step->cwd ? step->cwd : "/", path);
    /* The checkout may be reached through a link. */
    char real[PATH_MAX];
    if (realpath(path_parent(step->arena, whole), real) &&
        any_glob(patterns, path_join(step->arena, real, path_name(whole))))
        return true;
    const char *below = rule->file ? path_below(whole, path_parent(step->arena, rule->file)) : NULL;
    return any_glob(patterns, whole) ||
           (below && *below && (any_glob(patterns, below + 1) || any_glob(patterns, below)));
}

static bool sources_match(const struct step *step, const struct rule *rule) {
    struct strvec words = rule_words(step->arena, rule, KEY_SOURCE), patterns = {0};
    for (size_t i = 0; i < words.count; i++)
        add_globs(step, rule, words.items[i], &patterns);
    bool any = false;
    FOR_ARGUMENTS (argument, &step->command) {
        if (argument->language && !source_matches(step, patterns, rule, argument->value))
            return false;
        any |= argument->language != LANGUAGE_NONE;
    }
    return any;
}

static bool has_any(const struct situation *situation, const struct rule *rule, enum rule_key key) {
    struct arena *arena = situation->step->arena;
    struct flags patterns = flags_parse(arena, rule_text(arena, rule, key));
    return flags_find(&situation->flags, &patterns);
}

bool command_meets(const struct situation *situation, const struct rule *rule) {
    const struct step *step = situation->step;
    const struct strvec *of = rule->of;
    return !rule->disabled && situation->probe != PROBE_TOOLCHAIN &&
           !(situation->probe && !rule_suits_probes(rule)) &&
           (!of[KEY_AS_FALLBACK].count ||
            rule_says_yes(rule, KEY_AS_FALLBACK) == situation->as_fallback) &&
           step->side != SIDE_NEITHER &&
           is_kind_of_step(step, rule_text(step->arena, rule, KEY_STEP)) &&
           (!of[KEY_SOURCE].count || sources_match(step, rule)) &&
           (!of[KEY_HAS].count || has_any(situation, rule, KEY_HAS)) &&
           (!of[KEY_LACKS].count || !has_any(situation, rule, KEY_LACKS));
}

static bool is_of_family(const struct identity *identity, struct strvec names) {
    for (size_t i = 0; identity->family && i < names.count; i++)
        if (matches_any(names.items[i], identity->family->rule_names))
            return true;
    return !names.count;
}

/* For a universal binary, all of its architectures must be meant: but see slices.h. */
static bool builds_for(struct arena *arena, const struct identity *identity,
                       struct strvec patterns) {
    for (size_t i = 0; i < patterns.count; i++)
        if (!strpbrk(patterns.items[i], "-*?["))
            patterns.items[i] = architecture_word(arena, patterns.items[i]);
    for (size_t i = 0; i < identity->architectures.count; i++)
        if (!any_glob(patterns, identity->architectures.items[i]))
            return false;
    return true;
}

/* gcc's triple for a system often has no vendor, where clang's has "pc" or "unknown". */
static const char *without_vendor(struct arena *arena, const char *triple) {
    const char *vendor = strchr(triple, '-');
    if (!vendor || !matches_any(vendor, "-pc-* -unknown-*"))
        return triple;
    return arena_format(arena, "%.*s%s", (int)(vendor - triple), triple, strchr(vendor + 1, '-'));
}

static bool has_triple(struct arena *arena, const struct identity *identity,
                       struct strvec patterns) {
    for (size_t i = 0; i < patterns.count; i++)
        if (!strcmp(without_vendor(arena, patterns.items[i]),
                    without_vendor(arena, identity->triple)))
            return true;
    return any_glob(patterns, identity->triple);
}

static bool has_version(const struct identity *identity, struct strvec wanted) {
    bool valid;
    for (size_t i = 0; i < wanted.count; i++)
        if (!identity->family || !version_meets(identity->version, wanted.items[i], &valid))
            return false;
    return true;
}

bool compiler_meets(struct situation *situation, const struct rule *rule) {
    struct arena *arena = situation->step->arena;
    const struct strvec *of = rule->of;
    if (!(of[KEY_COMPILER].count + of[KEY_VERSION].count + of[KEY_TARGET].count +
          of[KEY_ARCH].count + of[KEY_CROSS].count))
        return true;
    /* Such a compiler is known by its name, so no other need be run to rule it out. */
    FOR_FAMILIES (family)
        if (family->has_own_syntax && family != step_family(situation->step) &&
            !strcmp(rule_text(arena, rule, KEY_COMPILER), family->name))
            return false;
    const struct identity *identity = situation_identity(situation);
    struct strvec targets = rule_words(arena, rule, KEY_TARGET);
    return is_of_family(identity, rule_words(arena, rule, KEY_COMPILER)) &&
           has_version(identity, rule_words(arena, rule, KEY_VERSION)) &&
           (!targets.count || has_triple(arena, identity, targets) ||
            any_glob(targets, identity->os) || builds_for(arena, identity, targets)) &&
           (!of[KEY_ARCH].count ||
            builds_for(arena, identity, rule_words(arena, rule, KEY_ARCH))) &&
           (!of[KEY_CROSS].count ||
            rule_says_yes(rule, KEY_CROSS) !=
                strvec_has(identity->architectures, host_architecture(arena)));
}

/* A message may have been typed with quotes around it, or a comment after it. */
static bool has_message(struct arena *arena, const char *diagnostics, const char *message) {
    const char *plain = typing_plain(arena, message), *comment = strstr(plain, " # ");
    comment = comment ? comment : strstr(plain, " ; ");
    if (strstr(diagnostics, plain))
        return true;
    if (comment)
        plain = ini_trim(arena, arena_copy(arena, plain, (size_t)(comment - plain)));
    size_t length = strlen(plain);
    if (length > 2 && strchr("\"'", *plain) && plain[length - 1] == *plain)
        plain = arena_copy(arena, plain + 1, length - 2);
    return strstr(diagnostics, plain);
}

bool failure_meets(struct arena *arena, const struct rule *rule, enum failure failure,
                   const struct bytes *diagnostics) {
    const char *kind = failure == FAILURE_CRASH     ? "crash"
                       : failure == FAILURE_STARVED ? "memory"
                                                    : "error";
    struct strvec messages = rule->of[KEY_MESSAGE];
    if (failure == FAILURE_OBSTRUCTED || !matches_any(kind, rule_text(arena, rule, KEY_FAILURE)))
        return false;
    if (!diagnostics || !messages.count)
        return true;
    const char *plain =
        typing_plain(arena, strvec_join(arena, diagnostic_lines(arena, *diagnostics), '\n'));
    for (size_t i = 0; i < messages.count; i++)
        if (has_message(arena, plain, messages.items[i]))
            return true;
    return false;
}
