/* Puts the cause of a tie (step/ties.h) into words, and says what can be done about it. */
#pragma once

#include "wrapper/step/ties.h"

#define SET_RELOCATE "set relocate = on to share results between checkouts"
#define USE_RELATIVE "use relative paths"

/* A clause that can follow "since", such as "ccshim does not know the flag -ffoo". NULL for
 * TIE_NONE. */
const char *tie_text(const struct step *step, struct tie tie);
/* A few words with no value in them, to count misses by. */
const char *tie_summary(const struct step *step, struct tie tie);
/* What would untie such a result from `tie.target`, or NULL. */
const char *tie_remedy(const struct step *step, struct tie tie);
