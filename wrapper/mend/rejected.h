/* Works out a rule's `drop_rejected`: which of the flags that it names the compiler rejects. */
#pragma once

#include "wrapper/mend/flags.h"
#include "wrapper/mend/rule.h"
#include "wrapper/step/step.h"

/* Patterns for those of the flags that the key names and the rule's `drop` does not. */
struct flags rejected_suspects(const struct flags *flags, const struct rule *rule);

/* A copy of the rule whose `drop` has each suspect that the compiler rejects. Sets `*may_change` if
 * the same compiler might give another answer later. */
const struct rule *rejected_as_drops(const struct step *step, const struct flags *flags,
                                     const struct rule *rule, const struct flags *suspects,
                                     bool *may_change);
