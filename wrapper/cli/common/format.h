/* Formats sizes, counts and times for people to read. */
#pragma once

#include "cache/util/buffer.h"

/* Such as "1.5 GiB". */
const char *format_size(struct arena *arena, uint64_t bytes);
/* Such as "12,345". */
const char *format_count(struct arena *arena, uint64_t count);
/* Such as "1 step" or "2 steps". */
const char *format_amount(struct arena *arena, uint64_t count, const char *one, const char *many);
/* Such as "4.2 ms" or "3 min 5 s". */
const char *format_duration(struct arena *arena, uint64_t microseconds);
/* In the local time zone, which is named, since the page may be read in another. */
const char *format_moment(struct arena *arena, uint64_t microseconds);
/* One word for a POSIX shell. */
const char *shell_word(struct arena *arena, const char *text);
