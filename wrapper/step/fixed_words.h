/* What a step at fixed names (wrapper/process/fixed_names.h) is given, and what its key says. */
#pragma once

#include "wrapper/step/step.h"

/* The words as the compiler gets them. A path that the program will use when it runs, as in a -D or
 * an rpath, stays real; so it is in the key, and the step is shared only where it is the same. */
struct strvec fixed_words(const struct step *step, struct strvec words);

/* Whether a path in this word is such a path. Call it for each word in turn, with `*is_open` false
 * at first. */
bool is_for_run_time(struct arena *arena, const char *word, bool *is_open);

/* The "=new" of a word such as -ffile-prefix-map=old=new; otherwise NULL. */
const char *prefix_map_target(const char *word);

/* The flags with which a compiler writes the notes that gcov reads. */
#define GCOV_FLAGS "--coverage -coverage -ftest-coverage"

/* Whether a compiler with these flags would not do at fixed names what it does at real ones. */
bool words_need_real_names(struct strvec words, bool compiles);

/* Sets the step's roots, and adds the key fields that only such a step has. */
void fixed_extend_key(struct step *step);

/* The copy that the step gets in place of this input, or NULL. */
const struct fixed_source *fixed_source_for(const struct step *step, const char *path);
