/* Compares how the host's and the device's compile of one SYCL source lay out the types that both
 * use.
 *
 * Those are the kernels' function objects, whatever can be reached from them by members, pointers
 * and accessors, and the structs that device code casts a pointer to. SYCL's own classes differ by
 * design, so only their template arguments are compared. */
#pragma once

#include "wrapper/driver/types.h"

bool layouts_have_kernels(struct types types);
/* NULL if they agree. Otherwise the first difference, as a clause. */
const char *layouts_difference(struct arena *arena, struct types device, struct types host);
