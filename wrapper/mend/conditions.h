/* Tests a rule's conditions against a step, in three groups: on the command, on the compiler, and
 * on how the step failed. Test the command first, since the second group may have to run the
 * compiler. */
#pragma once

#include "wrapper/compiler/failure.h"
#include "wrapper/compiler/identity.h"
#include "wrapper/mend/flags.h"
#include "wrapper/mend/rule.h"
#include "wrapper/step/probe.h"

struct situation {
    const struct step *step;
    enum probe probe;
    bool as_fallback; /* The compiler stands in for another. */
    struct flags flags;
    struct identity identity;
    bool identified;
};

const struct identity *situation_identity(struct situation *situation);

/* Those on the command: step, source and flags. */
bool command_meets(const struct situation *situation, const struct rule *rule);
/* Those on the compiler and its target. */
bool compiler_meets(struct situation *situation, const struct rule *rule);
/* Those on how a step failed. `diagnostics` is NULL to take any message as found. */
bool failure_meets(struct arena *arena, const struct rule *rule, enum failure failure,
                   const struct bytes *diagnostics);
