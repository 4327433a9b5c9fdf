/* Collects what the scripts and unknown programs of a step mention: the variables that they could
 * read, and the hidden inputs (hidden_inputs.h) that they could use.
 *
 * System calls cannot tell this. Reading a variable takes none, and a shell or an interpreter asks
 * for its pid, the time and a random number whether or not the script wants them. So the text is
 * searched, by one file of this folder for each language. Each errs towards more.
 *
 * A name is kept only as a hash, since a word of a script or a command may be a secret. */
#pragma once

#include "cache/util/strvec.h"
#include "cache/util/table.h"
#include "wrapper/compiler/hidden_inputs.h"

/* Start with the arena set and the rest zero. */
struct mentions {
    struct arena *arena;
    bool any_variable; /* It lists its environment, or builds names that could be anything. */
    unsigned hidden_inputs;
    const char *obstacle; /* What keeps a script from being searched, or NULL. */
    uint32_t *names;      /* Of variables: whole, or only how they start or end. */
    size_t name_count;
    struct strvec files;       /* In which the name of any variable may occur: see binary.h. */
    struct strvec programs;    /* The same, for those that hold machine code. */
    struct strvec temporaries; /* The random names of files that it made. */
    /* How many times it set a known program to work, and the last such argv. */
    size_t command_count;
    struct strvec last_command;
    struct table seen;
};

enum name_part { NAME_WHOLE, NAME_START, NAME_END };

uint32_t name_hash(struct bytes name, enum name_part part);

void mention_name(struct mentions *mentions, struct bytes name, enum name_part part);
/* Names separated by spaces. One that ends with `*` is the start of a name. */
void mention_names(struct mentions *mentions, const char *names);
/* A word that may be a name. With an underscore at one end, it may also be part of one. */
void mention_word(struct mentions *mentions, struct bytes word);
/* Every word of a text, except those in a path. */
void mention_words(struct mentions *mentions, struct bytes text);
/* A string that is used as a variable's name. `is_whole`: nothing is added to its end. Whatever
 * follows its first word, such as "%s" or "$x", is taken to be computed. */
void mention_key(struct mentions *mentions, struct bytes key, bool is_whole);

/* Notes that a script may do anything, because of `what`. */
void mention_obstacle(struct mentions *mentions, struct bytes what);

/* The word that `text` starts with; empty if there is none. */
struct bytes word_at(const char *text, const char *end);
/* Whether a word matches any of the patterns: see matches_any. */
bool word_matches(struct bytes word, const char *patterns);

/* Words that stand for a hidden input. A table of them ends with a row of zeros. */
struct naming {
    enum hidden_input hidden;
    const char *words;
};

unsigned hidden_inputs_named(struct bytes word, const struct naming *namings);

struct bytes mentions_encode(const struct mentions *mentions);
/* Empty bytes give no mentions. */
struct mentions mentions_decode(struct arena *arena, struct bytes encoded);
