/* Key fields: the readable strings that a key or a constraint is a digest of, such as "f-O2" for a
 * flag. The first letter of each is its kind. Comparing two lists of them tells why a step missed.
 */
#pragma once

#include "cache/util/digest.h"
#include "cache/util/strvec.h"

#define FIELD_FLAG "f"
#define FIELD_ROOTED_FLAG "r" /* One whose path starts at a root. */
#define FIELD_COMPILER "p"
#define FIELD_VARIABLE "v" /* NAME=value. The value is never shown. */
#define FIELD_CONTENT "c"  /* A digest, then the name of what was digested. */
#define FIELD_OTHER "o"    /* Reads as a noun. */
#define FIELD_SEALED "s"   /* See wrapper/step/sealed.h. */

/* Part of every key. Change it when a key or a trace comes to mean something else. */
#define FIELD_KEY_VERSION FIELD_OTHER "key version 1"
/* In the key of a step whose words are not parsed. */
#define FIELD_AS_TYPED FIELD_OTHER "a flag that ccshim does not know"

const char *field_for_content(struct arena *arena, const char *name, struct digest digest);
struct digest fields_digest(struct arena *arena, struct strvec fields);
/* A copy with `kind` before each string. */
struct strvec fields_of_kind(struct arena *arena, const char *kind, struct strvec strings);
