/* A comparison lists the ways in which a step differs from one stored result. Each of fields.c,
 * constraints.c and files.c adds those of one sort. */
#pragma once

#include "cache/trace/trace.h"
#include "cache/util/cause.h"
#include "wrapper/step/constraints.h"

struct difference {
    struct cause cause;
    const char *text;    /* A clause. */
    const char *remedy;  /* A clause, or NULL. */
    const char *culprit; /* The file that changed, or NULL. */
};

struct comparison {
    const struct step *step;
    struct trace trace;
    struct constraints constraints;
    /* Whether this folder made or used the result. Only then is a file said to have "changed". */
    bool is_own;

    bool quotes_differ; /* A line that its messages quote does. An edit to the code says more. */
    struct difference *differences;
    size_t count;
    unsigned distance; /* Their weights together. */
    unsigned limit;    /* There is no need to go on once the distance is this large. */
};

/* A result that only ccshim's caution rules out is nearer than one for other files, and that is
 * nearer than one for another command. */
enum { WEIGHT_OF_CONSTRAINT = 2, WEIGHT_OF_FILE = 3, WEIGHT_OF_COMMAND = 5 };

static inline void comparison_add(struct comparison *comparison, unsigned weight,
                                  struct difference difference) {
    *ARENA_PUSH(comparison->step->arena, comparison->differences, comparison->count) = difference;
    comparison->distance += weight;
}

/* How two lists of key fields (key_fields.h) differ. All the variables make one difference. */
void compare_fields(struct comparison *comparison, struct strvec before, struct strvec now);
/* The same for the keys themselves, `before` being the stored one's fields. */
void compare_keys(struct comparison *comparison, struct strvec before);
/* Returns what only the preprocessor could settle. */
struct pending_checks compare_constraints(struct comparison *comparison);
/* For when nothing else differs, so that it must be one of those, or a quoted line. */
void compare_pending_checks(struct comparison *comparison, const struct pending_checks *pending);
void compare_files(struct comparison *comparison);

/* `text` with real paths in place of the step's fixed names. */
const char *with_real_names(const struct step *step, const char *text);
/* `word` up to where its value starts, which may be a secret: "-DKEY" for "-DKEY=1". */
const char *flag_without_value(struct arena *arena, const char *word);
