/* What the files of this folder share while they look for a remedy. Each finder knows one kind of
 * failure, and calls search_propose for each edit that it would make. */
#pragma once

#include "wrapper/mend/flags.h"
#include "wrapper/remedy/errors.h"
#include "wrapper/remedy/remedy.h"

struct search {
    struct arena *arena;
    const struct step *step;
    struct flags flags; /* Of the command that failed. */
    struct errors errors;
    struct remedy *remedy;
    enum remedy_kind kind; /* Of the finder that is at work. */
    size_t earlier_count;  /* Of the edits that the failed command had already. */
    bool only_if_plain;    /* See remedy_if_plain. */
};

/* Does nothing if the remedy has that edit. */
void search_propose(struct search *search, const char *from, const char *to);
/* Takes back what this round has proposed. */
void search_withdraw(struct search *search);
/* Whether the failed command had the edit already. */
bool search_has_tried(const struct search *search, const char *from, const char *to);
/* The last flag whose text matches one of the patterns of matches_any, or NULL. */
const struct flag *search_flag(const struct search *search, const char *patterns);
/* As a rule spells it. */
const char *search_spell(const struct search *search, const struct flag *flag);
/* Whether the error is in a system header, or in a folder for other people's code. */
bool search_is_vendored(const struct search *search, const struct error *error);

static inline bool search_is_nvcc(const struct search *search) {
    return step_family(search->step)->with_host;
}

void find_library(struct search *search);
void find_warnings(struct search *search);
void find_c23(struct search *search);
void find_headers(struct search *search);
void find_linker(struct search *search);
void find_host(struct search *search);
void find_rejected_flags(struct search *search);
