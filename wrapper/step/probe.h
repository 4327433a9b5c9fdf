/* Recognizing the small programs by which build systems find out what a compiler can do. */
#pragma once

#include "wrapper/step/step.h"

enum probe {
    PROBE_NONE,
    PROBE_FEATURE,   /* Must get the answer that the bare compiler would give. */
    PROBE_TOOLCHAIN, /* Bazel's, and commands with no input: must see the bare compiler. */
};

/* By the names that well-known build systems use. Reads no file. */
enum probe probe_of(const struct step *step);
/* Whether the step looks like a probe that was written by hand. This reads its source, and with
 * `by_caller` looks at the processes above, so ask only when a rule is about to fire. */
bool probe_is_likely(const struct step *step, bool by_caller);
/* Whether it is `cc FLAG -c t.c` and no more, with a flag that only gcc or only clang has. */
bool probe_checks_one_flag(const struct step *step);
const char *probe_name(enum probe probe);
