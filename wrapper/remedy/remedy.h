/* Reads what a failed step printed, and works out the narrowest change to its command that may mend
 * it. Nothing here runs the step: only trying a remedy shows whether it works.
 *
 * One fix can uncover the next error, so a remedy grows in rounds:
 *
 *     struct remedy remedy = {0};
 *     while (it fails && remedy_extend(&remedy, step, errors, kinds))
 *         run it again, with remedy_rules(remedy) after the user's rules;
 */
#pragma once

#include "wrapper/mend/rule.h"
#include "wrapper/remedy/errors.h"
#include "wrapper/step/step.h"

/* Stored: add only at the end. */
enum remedy_kind {
    REMEDY_LIBRARY,
    REMEDY_WARNING,
    REMEDY_C23,
    REMEDY_HEADER,
    REMEDY_LINKER,
    REMEDY_HOST,
    REMEDY_FLAG,
    REMEDY_KIND_COUNT
};

enum { ALL_REMEDIES = (1 << REMEDY_KIND_COUNT) - 1, MOST_REMEDY_ROUNDS = 8 };

/* A link with one of these has left the runtime out on purpose. */
#define FLAGS_WITHOUT_RUNTIME "-nostdlib -nodefaultlibs -nolibc -ffreestanding -r"

/* Each side is spelled as in a rule, or is "": so it adds, drops or replaces. For REMEDY_HOST, `to`
 * is the path of a compiler. */
struct remedy_edit {
    enum remedy_kind kind;
    const char *from, *to;
};

struct remedy {
    struct remedy_edit *edits;
    size_t count;
    bool is_guess; /* It was needed for other inputs: see remedy_shows_its_need. */
};

/* For `disable_rules`, the log and the report. */
const char *remedy_name(enum remedy_kind kind);
const char *remedy_cause(enum remedy_kind kind);
/* The kinds that a build may try, as rules with only a name and a reason, for listing. */
struct rules remedies_listed(struct arena *arena, const struct settings *settings);
/* A bit for each kind that is tried in this mode, and is not disabled. */
unsigned remedy_kinds(const struct settings *settings, unsigned mode);

/* `step` has failed with the remedy so far. Returns false if nothing more is known to try. */
bool remedy_extend(struct remedy *remedy, const struct step *step, struct errors errors,
                   unsigned kinds);

/* The first round's, if the failure plainly comes of a newer or different toolchain, and is no slip
 * of the author's. Otherwise it has no edits. */
struct remedy remedy_if_plain(const struct step *step, struct errors errors, unsigned kinds);

/* Whether each edit only lowers a named error to a warning, and the run with the remedy has printed
 * that warning. Without any one of them it would then have failed. */
bool remedy_shows_its_need(const struct step *step, struct remedy remedy, struct errors errors);

/* A bit for each kind that it has. */
unsigned remedy_kinds_in(struct remedy remedy);
/* `before`, and then a rule for each edit but that of the host compiler. */
struct rules remedy_rules(struct arena *arena, struct rules before, struct remedy remedy);
/* The host compiler for nvcc, or NULL. */
const char *remedy_host(struct remedy remedy);
/* The key and the value by which a rule makes the edit. */
enum rule_key edit_as_action(struct arena *arena, const struct remedy_edit *edit,
                             const char **value);

enum tense { TENSE_ADVICE, TENSE_DONE };

/* Such as "add -lm, and drop -fuse-ld=gold". */
const char *remedy_describe(struct arena *arena, struct remedy remedy, enum tense tense);

/* One word, as a rule spells it. */
const char *rule_word(struct arena *arena, const char *word);
