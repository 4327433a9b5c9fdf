/* Recognizing the small programs by which build systems find out what a compiler can do. */
#ifndef WRAPPER_MEND_PROBE_H
#define WRAPPER_MEND_PROBE_H

#include "wrapper/driver/step.h"

enum probe {
    PROBE_NONE,
    PROBE_FEATURE,   /* autoconf, CMake or Meson: must never learn that a dropped flag works. */
    PROBE_TOOLCHAIN, /* Bazel's, and commands with no input: must see the bare compiler. */
};

enum probe probe_of(const struct step *step);
const char *probe_name(enum probe probe);

#endif
