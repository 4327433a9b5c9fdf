/* Takes out of a result what may hold a secret: its command, and the values of its macros and
 * variables. What a hit compares is sealed (wrapper/step/sealed.h), and the rest is dropped. */
#pragma once

#include "cache/util/buffer.h"

/* The content of any other kind of entry is returned as it is. */
struct bytes without_secrets(struct arena *arena, struct bytes content);
