/* Remembers how much memory steps took, to estimate how much the next one will need.
 *
 * A step has several names, from its exact command down to just its compiler and language. None
 * depends on what its sources hold. Its peak is recorded under all of them, and it is estimated by
 * the most exact name that is known. The records are a memo in the cache's file `peaks`, or, if
 * that cannot be written, in peaks-v1 beside the shared reservations. */
#pragma once

#include "wrapper/step/step.h"

enum peak_name {
    NAME_BY_COMMAND, /* The same words in the same place. */
    NAME_BY_TARGET,  /* The same source, output and code generation there. */
    NAME_BY_SOURCE,  /* The same source and code generation anywhere. */
    NAME_BY_FOLDER,  /* From here on, other steps. */
    NAME_BY_FLAGS,
    NAME_BY_LANGUAGE,
    PEAK_NAME_COUNT
};

struct guess {
    uint64_t likely;
    uint64_t most; /* It is not taken to need more, however much other steps took. */
};

struct peaks {
    struct folder folder;
    struct memo memo;
    const char *names[PEAK_NAME_COUNT];
    const struct step *step;
    struct guess guess; /* Zero until it is needed. */
    uint64_t remote;    /* What it took on another machine, or 0. */
    uint64_t estimate;
    uint64_t typical;  /* For a guess, what is likely rather than cautious. At most `estimate`. */
    uint64_t recorded; /* Of this very step, or 0 if the estimate is a guess. */
};

/* The last two names in the path of the step's source, or else of its output. */
const char *peaks_short_subject(const struct step *step);
/* The same for the same source and code generation, in any checkout and on any machine. */
const char *peaks_portable_name(const struct step *step);

/* Names the step and estimates it. `peaks` must not move afterwards. */
void peaks_open(struct peaks *peaks, const struct step *step, uint64_t remote);
/* Names the step and records what another machine measured, unless it has a record from here. */
void peaks_adopt(struct peaks *peaks, const struct step *step, uint64_t remote);
/* Estimates it again: similar steps may have run meanwhile. */
void peaks_estimate(struct peaks *peaks);
/* What similar steps typically take, or 0. */
uint64_t peaks_of_others(struct peaks *peaks);
/* The step ran to its end. */
void peaks_learn(struct peaks *peaks, uint64_t peak);
/* The step needs this much at least. */
void peaks_raise(struct peaks *peaks, uint64_t least);
/* The names stay good, and learning or raising opens the file again. */
void peaks_close(struct peaks *peaks);

/* All of a cache's records, for an archive; and taking over those that it lacks, from any source.
 */
size_t peaks_list(const struct folder *cache, struct memo_item **items);
void peaks_offer(const struct folder *cache, const struct memo_item *items, size_t count);
