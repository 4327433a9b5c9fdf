/* Detects and repairs links that mix clang's OpenMP code with gcc's runtime, libgomp.
 *
 * That code needs libomp to start its threads, so with libgomp alone it fails to link. With libgomp
 * ahead of libomp it links, but asks libgomp how many threads there are, and behaves as if it had
 * one. */
#pragma once

#include "wrapper/mend/flags.h"
#include "wrapper/step/step.h"

/* Whether the command asks for libomp too, and the libgomp that it names is there. */
bool openmp_links_as_typed(const struct step *step, const struct flags *flags);
/* Whether the link has either fault, or names a libgomp that is not there. */
bool openmp_link_is_broken(const struct step *step, const struct identity *identity,
                           const struct flags *flags);
/* Puts libomp ahead of libgomp, which stays for what it alone has. */
void openmp_put_libomp_first(const struct step *step, const struct identity *identity,
                             struct flags *flags);
