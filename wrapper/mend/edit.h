/* Carries out a rule's `drop`, `replace` and `add`. */
#pragma once

#include "wrapper/mend/slices.h"

/* Returns whether that changes the flags. With NULL for `slices` it only says whether it might. */
bool edit_flags(struct flags *flags, const struct rule *rule, const struct slices *slices);
