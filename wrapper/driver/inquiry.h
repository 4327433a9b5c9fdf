/* The compiler observer, for where seccomp cannot be used: it asks the compiler what it reads.
 *
 * The preprocessed text and the programs that -### names go into the key, and the files that the
 * preprocessor lists become facts. That is exact only for a plain compile by a known compiler that
 * pulls nothing in through the assembler, so everything else is refused. */
#ifndef WRAPPER_DRIVER_INQUIRY_H
#define WRAPPER_DRIVER_INQUIRY_H

#include "wrapper/driver/step.h"
#include "wrapper/run/run.h"

struct inquiry {
    struct step *step;
    struct refusal refusal;
    struct recorder *recorder;
    unsigned programs;
    struct digest preprocessed;
};

/* Extends the step's key. On failure `inquiry->refusal` says why. The inquiry must not move. */
bool inquiry_begin(struct inquiry *inquiry, struct step *step);
/* Call just before the step runs. */
bool inquiry_expect_outputs(struct inquiry *inquiry);
/* Fills in the findings or the refusal of a report of an unobserved run. */
void inquiry_finish(struct inquiry *inquiry, struct report *report);

#endif
