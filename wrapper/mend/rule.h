/* Loads and checks rules: the [rule NAME] sections of settings files and of builtin.conf. A rule
 * has conditions, and actions that change a command which meets them. docs/rules.md describes each
 * key. */
#pragma once

#include "cache/config/settings.h"

/* clang-format off */
enum rule_key {
    /* Conditions. */
    KEY_STEP,     KEY_SOURCE,  KEY_HAS,    KEY_LACKS, KEY_FAILURE, KEY_MESSAGE, KEY_AS_FALLBACK,
    KEY_COMPILER, KEY_VERSION, KEY_TARGET, KEY_ARCH,  KEY_CROSS,   KEY_NEEDS,   KEY_UNLESS_LIBRARY,
    /* Actions. */
    KEY_DROP, KEY_DROP_REJECTED, KEY_REPLACE, KEY_ADD, KEY_TRANSLATE, KEY_USE, KEY_NOTE, KEY_DIAGNOSE,
    /* The rest. */
    KEY_LOSSY, KEY_CAUTIOUS, KEY_UNLESS_WORKS, KEY_WHY, KEY_COUNT
};
/* clang-format on */

struct rule {
    const char *name;
    const char *file; /* NULL if it is built in. */
    int line;
    size_t number; /* Its place among the built-in ones. */
    bool disabled;
    bool unreported;             /* It mends nothing, so neither stats nor the log tells of it. */
    struct strvec of[KEY_COUNT]; /* Each key's lines. */
};

/* The name of the rule that bazel-init writes. It only undoes what bazel-init's own wrapper did to
 * a link, so it is loaded as `unreported`. */
#define BAZEL_FOLDER_RULE "bazel-compiler-folder"

struct rules {
    struct rule *items;
    size_t count;
};

/* The user's rules, from the highest file down. A malformed one is left out, and added to the
 * settings' problems. Of two with one name, the higher file's stands. */
struct rules rules_of_user(struct arena *arena, struct settings *settings);

enum { MOST_BUILTIN_RULES = 256 };

/* A choice of built-in rules, by number. */
struct rule_set {
    unsigned char bits[MOST_BUILTIN_RULES / 8];
};

/* All of them, or only those `chosen`. One is disabled by the setting, or by a user's rule of the
 * same name. `problems` may be NULL. */
struct rules rules_built_in(struct arena *arena, const struct settings *settings,
                            struct rules of_user, const struct rule_set *chosen,
                            struct strvec *problems);
struct bytes rules_built_in_text(void);

/* The key's lines as one, or "". */
const char *rule_text(struct arena *arena, const struct rule *rule, enum rule_key key);
/* Its space-separated words. */
struct strvec rule_words(struct arena *arena, const struct rule *rule, enum rule_key key);
bool rule_says_yes(const struct rule *rule, enum rule_key key);
bool rule_changes_command(const struct rule *rule);
/* Only a rule that loses nothing does, and no built-in one: a probe must get the bare compiler's
 * answer. */
bool rule_suits_probes(const struct rule *rule);
/* "FILE:LINE", or "built in". */
const char *rule_origin(struct arena *arena, const struct rule *rule);

/* Whether a version such as {12, 2, 0} meets a word such as ">=12.1". `*valid` tells of the word.
 */
bool version_meets(const unsigned version[3], const char *word, bool *valid);
