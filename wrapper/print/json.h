/* Helpers for writing JSON with jansson. A path need not be UTF-8, so a stray byte becomes U+FFFD.
 */
#pragma once

#include "cache/util/strvec.h"

#include <jansson.h>

json_t *json_text(struct arena *arena, const char *text);
json_t *json_list(struct arena *arena, struct strvec texts);
void json_add_text(struct arena *arena, json_t *object, const char *key, const char *text);
void json_add_number(json_t *object, const char *key, uint64_t number);
/* Frees the value, and returns it as one line with its newline. */
const char *json_finish(struct arena *arena, json_t *value);
