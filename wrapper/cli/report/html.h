/* Writing the page. Text from outside gets in only through html_escape. */
#ifndef WRAPPER_CLI_REPORT_HTML_H
#define WRAPPER_CLI_REPORT_HTML_H

#include "cache/util/buffer.h"

/* Appends markup as it is. */
#define html(page, ...) buffer_add_text(page, arena_format((page)->arena, __VA_ARGS__))

/* Safe as text and inside quotes. Bytes that are not UTF-8, or that would control or reorder the
 * text around them, are spelled \xNN. */
const char *html_escape(struct arena *arena, const char *text);

/* Such as "12,345". */
const char *spell_count(struct arena *arena, uint64_t count);
/* Such as "1 step" or "2 steps". */
const char *spell_amount(struct arena *arena, uint64_t count, const char *one, const char *many);
/* Such as "4.2 ms" or "3 min 5 s". */
const char *spell_duration(struct arena *arena, uint64_t microseconds);
/* In the local time zone, which is named, since the page may be read in another. */
const char *spell_moment(struct arena *arena, uint64_t microseconds);
/* 0 if `whole` is. */
double percentage(uint64_t part, uint64_t whole);

#endif
