/* Prints warnings about what rules changed, each only once in a build.
 *
 * A build is one run of the outermost build tool. Without one, it is the calls that one script or
 * program makes with no long pause between them. */
#pragma once

#include "wrapper/mend/mend.h"

void notice_warning(const struct step *step, const char *warning);
/* One line for each rule, with the flags that this build has not heard of yet. */
void notice_drops(const struct step *step, const struct mending *mending);
