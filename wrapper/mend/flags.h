/* Turns a command into a list of flags that rules can match and edit, and back into words.
 *
 * Each flag has one standard text however it was typed: "-Ifoo", "-isystem foo", "-lm". Linker
 * options are unpacked from -Wl, -Xlinker, -z and the linker's response files, and read
 * "-Wl,-name,value", with one dash. Flags that no rule changed keep the user's own words. */
#pragma once

#include "wrapper/args/command.h"

struct flag {
    const char *text;
    struct strvec words; /* As the driver, or else the linker, would get it. */
    bool for_linker;
    bool is_input;
    size_t first, end; /* The arguments that it came from; none if a rule wrote it. */
};

struct flags {
    struct arena *arena;
    const struct command *command;
    struct flag *items;
    size_t count;
    bool *changed;              /* For each argument. */
    size_t splices;             /* So far. */
    size_t growth, most_growth; /* In bytes, by rules' replacements. */
    bool has_linker_response;   /* Some came from a -Wl,@file. */
};

struct flags flags_of(struct arena *arena, const struct command *command);
/* For the flags in a rule, which are quoted as in a response file. */
struct flags flags_parse(struct arena *arena, const char *text);
struct flag linker_flag(struct arena *arena, const char *name, const char *value);

/* Puts `count` new flags in place of the one at `index`; or at the end, if that is the count. */
void flags_splice(struct flags *flags, size_t index, const struct flag *items, size_t count);
void flags_prepend(struct flags *flags, const struct flag *items, size_t count);
/* Takes out each flag that is `unwanted`, in one pass. */
void flags_remove(struct flags *flags, const bool *unwanted);
struct strvec flags_spell(const struct flags *flags);
/* Appends words that give the driver this flag alone. */
void flag_spell(struct arena *arena, const struct flag *flag, struct strvec *words);

/* Whether only a linker can tell if it is right. */
bool flag_is_for_link(const struct flag *flag);

enum { MOST_WILDCARDS = 4 };

struct captures {
    struct bytes of[MOST_WILDCARDS];
    size_t count;
};

/* `*` in the pattern's text matches anything. A linker option with no value matches any value. */
bool flag_matches(const struct flag *pattern, const struct flag *flag, struct captures *captures);
/* The first of the patterns that the flag matches, or NULL. */
const struct flag *flag_pattern(const struct flags *patterns, const struct flag *flag,
                                struct captures *captures);
/* The first flag that matches any of the patterns, or NULL. */
const struct flag *flags_find(const struct flags *flags, const struct flags *patterns);
bool flags_have(const struct flags *flags, const char *text);
/* The flag with each `*` in turn replaced by what one captured. */
struct flag flag_fill(struct arena *arena, const struct flag *pattern,
                      const struct captures *captures);
