/* Checks that the host pass and the device pass of a SYCL compile lay out their shared types alike.
 *
 * Flags such as -mavx reach only the host pass, and can change a type's size or alignment, which
 * would corrupt a kernel's arguments. So both passes are run again for their debug information, and
 * the types are compared (layouts.h). */
#pragma once

#include "wrapper/driver/plan.h"
#include "wrapper/pipeline/pipeline.h"

/* A compile that is run only for its debug information. */
struct listing {
    struct pass pass; /* Its compiler is NULL if there is none. */
    const char *output;
};

struct agreement {
    const char *source, *output;
    const char *header;     /* DPC++'s, which shows whether there are kernels; or NULL. */
    struct strvec withheld; /* The flags. */
    struct pass host_pass;
    const char *kernels; /* The output of the device pass. */
    struct listing host, device;
    struct listing plain_host; /* Without those flags, for when the device cannot be listed. */
};

/* The flags that give the device pass the host's largest alignment. `host` has its compiler. */
struct strvec agreement_flags(const struct step *host, struct strvec host_flags);

/* Call after the host pass. Returns NULL, or how the passes differ, having removed the output. */
const char *agreement_check(const struct agreement *agreement, const struct call *call);
