/* Finds what a program for awk mentions. */
#include "wrapper/mentions/scripts.h"

#include "wrapper/args/words.h"

/* awk may ask for these once, when it starts. */
static const struct naming functions[] = {
    {HIDDEN_CLOCK, "systime strftime srand"},
    {HIDDEN_RANDOM, "rand"},
    {HIDDEN_PID, "PROCINFO"},
    {0},
};

void awk_read(struct script *script, struct bytes text) {
    struct mentions *mentions = script->mentions;
    const char *end = text.data + text.size;
    mention_names(mentions, "AWK* GAWK* MAWK* WHINY_USERS");
    for (const char *at = text.data; at < end;) {
        struct bytes word = word_at(at, end);
        if (word_matches(word, "SYMTAB") ||
            (at > text.data && at[-1] == '@' && word_matches(word, "load include")))
            mention_obstacle(mentions, word);
        mentions->hidden_inputs |= hidden_inputs_named(word, functions);
        at += word.size ? word.size : 1;
        if (!word_matches(word, "ENVIRON"))
            continue;
        struct bytes name = word_at(after_prefix(at, "[\"") ? at + 2 : at, end);
        mention_key(mentions, name, after_prefix(name.data + name.size, "\"]"));
    }
}
