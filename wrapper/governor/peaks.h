/* How much memory steps took, and so how much one will need.
 *
 * A step has several names, from its exact command to its compiler and language, none of which
 * depends on what its sources hold. It is recorded under all and estimated by the closest that is
 * known. The file is `peaks` in the cache's folder, in the form of a memo; where that cannot be
 * written, it is peaks-v1 beside the roster. */
#ifndef WRAPPER_GOVERNOR_PEAKS_H
#define WRAPPER_GOVERNOR_PEAKS_H

#include "wrapper/governor/guess.h"

enum kinship {
    KIN_COMMAND, /* The same words in the same place. */
    KIN_TARGET,  /* The same source, output and code generation there. */
    KIN_SOURCE,  /* The same source and code generation anywhere. */
    KIN_FOLDER,  /* From here on, other steps. */
    KIN_FLAGS,
    KIN_LANGUAGE,
    KIN_COUNT
};

struct peaks {
    struct folder folder;
    struct memo memo;
    const char *names[KIN_COUNT];
    const struct step *step;
    struct guess guess; /* Zero until it is needed. */
    uint64_t estimate;
    uint64_t recorded; /* Of this very step, or 0 if the estimate is a guess. */
};

/* Names the step and estimates it. `peaks` must not move afterwards. */
void peaks_open(struct peaks *peaks, const struct step *step);
/* Estimates it again: its kin may have run meanwhile. */
void peaks_estimate(struct peaks *peaks);
/* The step ran to its end. */
void peaks_learn(struct peaks *peaks, uint64_t peak);
/* The step needs this much at least. */
void peaks_raise(struct peaks *peaks, uint64_t least);
/* The names stay good, and learning or raising opens the file again. */
void peaks_close(struct peaks *peaks);

#endif
