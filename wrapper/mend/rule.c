#include "wrapper/mend/rule.h"

#include "cache/util/embed.h"
#include "cache/util/paths.h"
#include "wrapper/args/response.h"
#include "wrapper/compiler/family.h"
#include "wrapper/compiler/flag_lists.h"
#include "wrapper/mend/flags.h"
#include "wrapper/mend/typing.h"

#include <ctype.h>
#include <stdlib.h>

EMBED_TEXT(builtin_rules, "wrapper/mend/builtin.conf");

static const struct {
    const char *name;
    const char *choices; /* For each of its words; NULL for anything. */
    bool single;         /* One word, once. */
} keys[KEY_COUNT] = {
    [KEY_STEP] = {"step", "compile link host device", false},
    [KEY_SOURCE] = {"source", NULL, false},
    [KEY_HAS] = {"has", NULL, false},
    [KEY_LACKS] = {"lacks", NULL, false},
    [KEY_FAILURE] = {"failure", "crash memory error", false},
    [KEY_MESSAGE] = {"message", NULL, false},
    [KEY_AS_FALLBACK] = {"as_fallback", "yes no", true},
    [KEY_COMPILER] = {"compiler", "", false},
    [KEY_VERSION] = {"version", NULL, false},
    [KEY_TARGET] = {"target", NULL, false},
    [KEY_ARCH] =
        {"arch",
         "x86_64 amd64 i386 i686 arm64 aarch64 arm riscv* powerpc* s390x mips* loongarch64 wasm* "
         "ppc* sparc* m68k hppa* alpha* sh4*",
         false},
    [KEY_CROSS] = {"cross", "yes no", true},
    [KEY_NEEDS] = {"needs", "libomp", true},
    [KEY_UNLESS_LIBRARY] = {"unless_library", NULL, true},
    [KEY_DROP] = {"drop", NULL, false},
    [KEY_DROP_REJECTED] = {"drop_rejected", NULL, false},
    [KEY_REPLACE] = {"replace", NULL, false},
    [KEY_ADD] = {"add", NULL, false},
    [KEY_TRANSLATE] = {"translate",
                       "whole-archive as-needed gc-sections rpath version-script libomp-first "
                       "fatal-warnings long-includes",
                       true},
    [KEY_USE] = {"use", NULL, true},
    [KEY_NOTE] = {"note", NULL, false},
    [KEY_DIAGNOSE] = {"diagnose", "architecture", true},
    [KEY_LOSSY] = {"lossy", "yes no", true},
    [KEY_CAUTIOUS] = {"cautious", "yes no", true},
    [KEY_UNLESS_WORKS] = {"unless_works", NULL, false},
    [KEY_WHY] = {"why", NULL, false},
};

/* The key's own, and those that the compiler families add. */
static const char *choices_of(struct arena *arena, enum rule_key key) {
    if (key != KEY_COMPILER && key != KEY_TRANSLATE)
        return keys[key].choices;
    struct strvec words =
        key == KEY_COMPILER ? (struct strvec){0} : strvec_split(arena, keys[key].choices, ' ');
    FOR_FAMILIES (family) {
        const char *more = key == KEY_COMPILER ? family->rule_names : family->translations;
        struct strvec added = more ? strvec_split(arena, more, ' ') : (struct strvec){0};
        for (size_t i = 0; i < added.count; i++)
            if (!strvec_has(words, added.items[i]))
                strvec_push(arena, &words, added.items[i]);
    }
    return strvec_join(arena, words, ' ');
}

struct loader {
    struct arena *arena;
    struct rules rules;
    struct strvec *problems;
};

static struct strvec words_in(struct arena *arena, const char *text) {
    struct strvec words = {0};
    response_split(arena, bytes_of(text), &words);
    return words;
}

const char *rule_text(struct arena *arena, const struct rule *rule, enum rule_key key) {
    struct strvec lines = rule->of[key];
    return !lines.count ? "" : lines.count == 1 ? lines.items[0] : strvec_join(arena, lines, ' ');
}

struct strvec rule_words(struct arena *arena, const struct rule *rule, enum rule_key key) {
    return words_in(arena, rule_text(arena, rule, key));
}

bool rule_says_yes(const struct rule *rule, enum rule_key key) {
    return rule->of[key].count && !strcmp(rule->of[key].items[0], "yes");
}

bool rule_changes_command(const struct rule *rule) {
    for (int key = KEY_DROP; key <= KEY_USE; key++)
        if (rule->of[key].count)
            return true;
    return false;
}

bool rule_suits_probes(const struct rule *rule) {
    if (rule->of[KEY_FAILURE].count)
        return false;
    if (rule->of[KEY_LOSSY].count)
        return !rule_says_yes(rule, KEY_LOSSY);
    return rule->file && !rule->of[KEY_DROP].count && !rule->of[KEY_DROP_REJECTED].count &&
           !rule->of[KEY_REPLACE].count;
}

const char *rule_origin(struct arena *arena, const struct rule *rule) {
    return rule->file ? arena_format(arena, "%s:%d", rule->file, rule->line) : "built in";
}

bool version_meets(const unsigned version[3], const char *word, bool *valid) {
    size_t signs = strspn(word, "<>=");
    const char *number = word + signs;
    int order = 0;
    *valid = signs < 2 || (signs == 2 && word[1] == '=');
    for (int part = 0; *valid; part++) {
        char *end;
        unsigned long wanted = strtoul(number, &end, 10);
        *valid = part < 3 && isdigit((unsigned char)*number) && (!*end || *end == '.');
        if (*valid && !order)
            order = (version[part] > wanted) - (version[part] < wanted);
        if (!*end)
            break;
        number = end + 1;
    }
    return signs ? memchr(word, order < 0 ? '<' : order > 0 ? '>' : '=', signs) != NULL : !order;
}

static size_t count_wildcards(const char *text) {
    size_t count = 0;
    for (; *text; text++)
        count += *text == '*';
    return count;
}

static bool has_open_quote(const char *text) {
    char quote = 0;
    for (; *text; text++) {
        if (*text == '\\' && text[1])
            text++;
        else if (quote ? *text == quote : *text == '"' || *text == '\'')
            quote = (char)(quote ? 0 : *text);
    }
    return quote;
}

static const char *check_replacement(struct arena *arena, const char *value) {
    const char *arrow = strstr(value, "=>");
    const char *left = arrow ? arena_copy(arena, value, (size_t)(arrow - value)) : "";
    if (!arrow || has_open_quote(left) || strstr(arrow + 2, "=>") || !words_in(arena, left).count ||
        !words_in(arena, arrow + 2).count)
        return "expected `replace = FLAGS => FLAGS`";
    if (strchr(arrow, '*') && !strchr(left, '*'))
        return "a * on the right needs one on the left";
    const char *problem = typing_check_flags(arena, words_in(arena, left), true);
    return problem ? problem : typing_check_flags(arena, words_in(arena, arrow + 2), false);
}

static bool meets_all(const unsigned version[3], struct strvec words) {
    bool valid, meets = true;
    for (size_t i = 0; i < words.count; i++)
        meets &= version_meets(version, words.items[i], &valid);
    return meets;
}

/* If any version meets them all, then one of their own does, or one that is next to it. */
static bool can_be_met(struct strvec words) {
    for (size_t i = 0; i < words.count; i++) {
        unsigned version[3] = {0};
        char *next = (char *)words.items[i] + strspn(words.items[i], "<>=");
        for (int part = 0; part < 3 && *next; part++)
            version[part] = (unsigned)strtoul(next + (part > 0), &next, 10);
        if (meets_all(version, words))
            return true;
        for (int part = 3; part--; version[part] = 0) {
            version[part]++;
            if (meets_all(version, words))
                return true;
        }
    }
    return meets_all((const unsigned[3]){0}, words);
}

static const char *check_word(struct arena *arena, int key, const char *word) {
    static const unsigned any_version[3];
    const char *problem = typing_check_characters(arena, word, key == KEY_SOURCE || key == KEY_USE);
    bool valid = true;
    if (problem)
        return problem;
    if (key == KEY_VERSION)
        version_meets(any_version, word, &valid);
    if (!valid)
        return arena_format(arena, "\"%s\" is not like 12, >=12 or <14.1", word);
    const char *choices = choices_of(arena, key);
    if (choices && (strchr(word, ',') || !matches_any(word, choices)))
        return arena_format(arena, "\"%s\" is not one of: %s", word, choices);
    if (count_wildcards(word) > MOST_WILDCARDS)
        return "a word has more than four *";
    if (key == KEY_UNLESS_LIBRARY &&
        (*word == '-' || matches_any(word, "*.a *.so *.dylib */* *,*")))
        return arena_format(arena, "\"%s\" is not a library's name alone, such as rt", word);
    return key == KEY_SOURCE   ? typing_check_source(arena, word)
           : key == KEY_TARGET ? typing_check_target(arena, word)
                               : NULL;
}

static bool has_windows_separator(const char *value) {
    for (const char *at = value; (at = strchr(at, '\\')); at++)
        if (is_word(at[1]))
            return true;
    return false;
}

static const char *check_flags_and_lists(struct arena *arena, struct strvec words) {
    struct strvec flags = {0};
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        if (flag_list_named(word))
            continue;
        if (*word != '-' && (!i || *words.items[i - 1] != '-' || has_suffix(word, "-only")))
            return arena_format(arena, "\"%s\" is neither a flag nor one of: %s", word,
                                flag_list_names);
        strvec_push(arena, &flags, word);
    }
    return typing_check_flags(arena, flags, true);
}

/* Returns NULL, or what is wrong. */
static const char *check_list(struct arena *arena, const struct rule *rule, int key,
                              const char *value, struct strvec words) {
    if (has_open_quote(value))
        return "a quotation mark is not closed";
    if (!words.count || !*words.items[0])
        return "it has no value";
    for (size_t i = 0; i < words.count && ini_has_comment(value); i++)
        if (*words.items[i] == '#' || *words.items[i] == ';')
            return "a comment needs a line of its own";
    if (keys[key].single && (words.count > 1 || rule->of[key].count))
        return "it takes one word, once";
    for (size_t i = 0; i < words.count; i++) {
        const char *problem = check_word(arena, key, words.items[i]);
        if (problem)
            return problem;
    }
    if (key == KEY_SOURCE && has_windows_separator(value))
        return "folders are separated by /";
    if (key == KEY_REPLACE)
        return check_replacement(arena, value);
    if (key == KEY_DROP_REJECTED)
        return check_flags_and_lists(arena, words);
    bool has_patterns = key == KEY_HAS || key == KEY_LACKS || key == KEY_DROP ||
                        (key == KEY_UNLESS_WORKS && strcmp(value, "always") != 0);
    return has_patterns || key == KEY_ADD ? typing_check_flags(arena, words, has_patterns) : NULL;
}

static const char *add_value(struct arena *arena, struct rule *rule, int key, const char *value) {
    const char *problem = *value ? NULL : "it has no value";
    /* ccshim's own rule names a folder, which may have any character. */
    bool is_generated = rule->unreported && key == KEY_REPLACE && strstr(value, " => ");
    if (!is_generated && key != KEY_WHY && key != KEY_NOTE && key != KEY_MESSAGE) {
        value = typing_tidy(arena, value);
        struct strvec words = words_in(arena, value);
        problem = check_list(arena, rule, key, value, words);
        /* These are compared as they are kept, so they lose their quotes now. */
        if (keys[key].choices || key == KEY_UNLESS_LIBRARY)
            value = strvec_join(arena, words, ' ');
    }
    strvec_push(arena, &rule->of[key], value);
    if (!problem && key == KEY_VERSION && !can_be_met(rule_words(arena, rule, KEY_VERSION)))
        return "no version meets all of these; give a range, such as >=12 <14";
    return problem;
}

static const char *add_entry(struct arena *arena, struct rule *rule,
                             const struct ini_entry *entry) {
    for (int key = 0; key < KEY_COUNT; key++) {
        if (strcmp(entry->name, keys[key].name) != 0)
            continue;
        const char *problem = add_value(arena, rule, key, entry->value);
        return problem ? arena_format(arena, "%s: %s", entry->name, problem) : NULL;
    }
    struct strvec names = {0};
    for (int key = 0; key < KEY_COUNT; key++)
        strvec_push(arena, &names, keys[key].name);
    return arena_format(arena, "unknown key \"%s\"; a rule has %s", entry->name,
                        strvec_join(arena, names, ' '));
}

static const char *check_whole(const struct rule *rule) {
    enum { LONGEST_NAME = 40 }; /* inih cuts section names a little beyond this. */
    bool explains = rule->of[KEY_NOTE].count || rule->of[KEY_DIAGNOSE].count;
    if (!*rule->name || strpbrk(rule->name, " \t*") || strlen(rule->name) > LONGEST_NAME)
        return "its name must be one word of at most 40 letters, as in [rule my-fix]";
    if (!explains && !rule_changes_command(rule))
        return "it does nothing; give it drop, replace, add, use or note";
    if ((explains || rule->of[KEY_MESSAGE].count) && !rule->of[KEY_FAILURE].count)
        return "message and note need a failure, such as `failure = error`";
    return NULL;
}

static const struct rule *find_rule(struct rules rules, const char *name) {
    for (size_t i = 0; i < rules.count; i++)
        if (!strcmp(rules.items[i].name, name))
            return &rules.items[i];
    return NULL;
}

/* Reads the entries of one section, and returns how many it has. */
static size_t load_section(struct loader *loader, const struct ini_file *file, size_t start,
                           struct rule rule) {
    struct arena *arena = loader->arena;
    const struct ini_entry *first = &file->entries[start], *entry = first;
    const char *problem = NULL;
    int line = rule.line = first->section_line;
    rule.name = ini_trim(arena, first->section + strlen("rule"));
    rule.unreported = !strcmp(rule.name, BAZEL_FOLDER_RULE);
    for (; entry < file->entries + file->count && entry->section_line == first->section_line;
         entry++)
        if (!problem && (problem = add_entry(arena, &rule, entry)))
            line = entry->line;
    const struct rule *namesake = find_rule(loader->rules, rule.name);
    problem = problem ? problem : check_whole(&rule);
    if (!problem && namesake && namesake->file == rule.file)
        problem = "an earlier rule has the same name";
    if (problem && loader->problems)
        strvec_push(
            arena, loader->problems,
            arena_format(arena, "%s:%d: rule %s: %s", file->path, line, rule.name, problem));
    if (!problem && !namesake)
        *ARENA_PUSH(arena, loader->rules.items, loader->rules.count) = rule;
    return (size_t)(entry - first);
}

static void load_file(struct loader *loader, const struct ini_file *file, struct rule blank) {
    for (size_t i = 0; i < file->count;)
        i += is_rule_section(file->entries[i].section) ? load_section(loader, file, i, blank) : 1;
}

static void apply_setting(const struct settings *settings, struct rules rules) {
    for (size_t i = 0; i < rules.count; i++)
        rules.items[i].disabled |=
            matches_any(rules.items[i].name, settings->of[SETTING_DISABLE_RULES].text);
}

struct rules rules_of_user(struct arena *arena, struct settings *settings) {
    struct loader loader = {arena, {0}, &settings->problems};
    for (size_t i = 0; i < settings->file_count; i++)
        load_file(&loader, &settings->files[i], (struct rule){.file = settings->files[i].path});
    apply_setting(settings, loader.rules);
    return loader.rules;
}

struct bytes rules_built_in_text(void) {
    return bytes_of(builtin_rules);
}

struct rules rules_built_in(struct arena *arena, const struct settings *settings,
                            struct rules of_user, const struct rule_set *chosen,
                            struct strvec *problems) {
    struct strvec ignored = {0};
    struct loader loader = {arena, {0}, problems};
    const char *section = strstr(builtin_rules, "\n[");
    for (size_t number = 0; section && number < MOST_BUILTIN_RULES; number++) {
        const char *next = strstr(section + 1, "\n[");
        if (!chosen || (chosen->bits[number / 8] >> number % 8 & 1)) {
            struct bytes text = {section, next ? (size_t)(next - section) : strlen(section)};
            struct ini_file file =
                ini_read(arena, "builtin.conf", text, problems ? problems : &ignored);
            load_file(&loader, &file, (struct rule){.number = number});
        }
        section = next;
    }
    apply_setting(settings, loader.rules);
    for (size_t i = 0; i < loader.rules.count; i++)
        loader.rules.items[i].disabled |= find_rule(of_user, loader.rules.items[i].name) != NULL;
    return loader.rules;
}
