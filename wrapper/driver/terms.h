/* Terms: what, besides its facts, must be so for a trace to serve another step with its key. */
#ifndef WRAPPER_DRIVER_TERMS_H
#define WRAPPER_DRIVER_TERMS_H

#include "wrapper/driver/dependencies.h"
#include "wrapper/driver/ties.h"

/* Stored: never renumber. */
enum root_flag {
    ROOT_PINNED = 1,    /* The result holds it. */
    ROOT_VISIBLE = 2,   /* __FILE__ would show it. That none is used must be proved to move it. */
    ROOT_CANONICAL = 4, /* It may move only to a path with no link in it. */
};

struct terms {
    unsigned ties; /* A bit for each. */
    struct strvec tie_words[TIE_COUNT];
    struct strvec roots;
    unsigned char *root_flags;
    struct strvec defines;
    bool ignores_unused_macros;
    enum dependency_style dependency_style;
    struct strvec dependency_targets;

    struct strvec searches; /* In pairs: a name that was sought on PATH, and what was found. */
    struct bytes recipe;    /* An encoded strvec, for `why`. */
};

void terms_tie(struct terms *terms, const struct step *step, enum tie tie);
/* The step's `recipe`: no words if it has very many. */
struct bytes terms_recipe(const struct step *step);

struct bytes terms_encode(struct arena *arena, const struct terms *terms);
/* The terms point into `encoded`. */
bool terms_decode(struct arena *arena, struct bytes encoded, struct terms *terms);
/* The same for terms that ask the same. */
uint64_t terms_identity(struct arena *arena, const struct terms *terms);

/* What only the preprocessor can settle: see proof.h. */
struct doubts {
    struct strvec macros; /* That only one of the two steps defines, or that they define apart. */
    struct strvec roots;
};

/* NULL if the terms are met, perhaps with doubts. Otherwise why not, as a clause. */
const char *terms_check(const struct step *step, const struct terms *terms, struct doubts *doubts);

#endif
