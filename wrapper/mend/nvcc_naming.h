/* The part of naming.h that is for a compile with nvcc. Its device code names the source's path in
 * forms that cannot be searched, so it is shared between checkouts only at fixed names. */
#pragma once

#include "wrapper/step/step.h"

/* Gives the step these names and their prefix maps, unless its flags rule that out. Each map is one
 * word for the host compiler, and is applied to the PTX too. */
bool nvcc_take_fixed_names(struct step *step, const struct fixed_names *names);
