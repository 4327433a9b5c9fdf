/* The compiler observer, for where seccomp cannot be used: it asks the compiler what it reads.
 *
 * The preprocessed text and the programs that -### names go into the key, and the files that the
 * preprocessor lists become facts. That is exact only for a plain compile by a known compiler that
 * pulls nothing in through the assembler, so everything else is refused. */
#ifndef WRAPPER_OBSERVE_COMPILER_COMPILER_OBSERVER_H
#define WRAPPER_OBSERVE_COMPILER_COMPILER_OBSERVER_H

#include "wrapper/process/run.h"
#include "wrapper/step/step.h"

struct compiler_observer {
    struct step *step;
    struct bypass bypass;
    struct recorder *recorder;
    unsigned programs;
    struct digest preprocessed;
};

/* Extends the step's key. On failure `inquiry->refusal` says why. The inquiry must not move. */
bool compiler_observer_begin(struct compiler_observer *compiler_observer, struct step *step);
/* Call just before the step runs. */
bool compiler_observer_expect_outputs(struct compiler_observer *compiler_observer);
/* Fills in the findings or the refusal of a report of an unobserved run. */
void compiler_observer_finish(struct compiler_observer *compiler_observer, struct report *report);

#endif
