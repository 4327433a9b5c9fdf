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
const char *probe_name(enum probe probe);

/* What would be done to a step. The more often that is just what a probe asks about, the weaker the
 * signs that hold it back. */
enum alteration { ALTER_BY_RULE, ALTER_BY_CAUTIOUS_RULE, ALTER_BY_REMEDY, ALTERATION_COUNT };

/* NULL unless the step looks like a probe that was written by hand. Then "" if that is plain, or
 * else the weak sign, to follow "it is small and". This reads the inputs, and with `by_caller`
 * looks at the processes above, so ask only when the change is about to be made. */
const char *probe_sign(const struct step *step, enum alteration alteration, bool by_caller);

static inline bool probe_is_likely(const struct step *step, bool by_caller) {
    return probe_sign(step, ALTER_BY_RULE, by_caller);
}
