/* Compares the key fields for -D and -U of a stored result with those of a step. */
#pragma once

#include "cache/util/strvec.h"

/* Adds the macros that the two lists define apart. Fails if the lists differ in a way that would
 * count even though nothing used those macros. */
bool defines_list_differing(struct arena *arena, struct strvec before, struct strvec now,
                            struct strvec *macros);

/* Each value is sealed by itself (sealed.h), and its macro's name still shows. So a result still
 * hits when a macro that it does not use has changed. */
struct strvec defines_seal(struct arena *arena, struct strvec defines);
/* `stored`, with a field of `now` in place of each seal of one. */
struct strvec defines_unseal(struct arena *arena, struct strvec stored, struct strvec now);
