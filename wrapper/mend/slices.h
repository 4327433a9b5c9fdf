/* Applies a rule to some architectures of a universal build (several -arch) and not to the others,
 * by putting -Xarch_NAME before the flags that then differ. */
#pragma once

#include "wrapper/mend/conditions.h"

/* The names that follow -arch. Both lists are empty unless the build is universal. */
struct slices {
    struct strvec meant, others;
};

/* As compiler_meets, but it is enough that one architecture does, if the rule only edits flags
 * that -Xarch_ can take. */
bool slices_meet(struct situation *situation, const struct rule *rule, struct slices *slices);

/* The flag after -Xarch_NAME, with the name in `*slice`; or NULL. */
const struct flag *slices_inner_flag(struct arena *arena, const struct flag *flag,
                                     const char **slice);
/* Appends each flag once for each of the names. */
void slices_add(struct flags *into, struct strvec names, const struct flag *items, size_t count);
