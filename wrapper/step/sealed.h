/* A seal stands for key fields that may hold a secret, in a result that leaves the machine. It
 * tells only whether a step has the same fields.
 *
 *   seal = FIELD_SEALED sha256_in_hex [shown_field] */
#pragma once

#include "cache/util/strvec.h"

/* `shown` is "", or a field that says as much of them as is safe. */
const char *seal_of(struct arena *arena, struct strvec fields, const char *shown);
bool is_sealed(const char *field);
bool has_seal(struct strvec fields);
/* Whether the last of `stored` is the seal of all of `fields`, with nothing shown. */
bool ends_with_seal_of(struct arena *arena, struct strvec stored, struct strvec fields);
/* What a seal shows. Any other field is returned as it is. */
const char *shown_field(const char *field);
