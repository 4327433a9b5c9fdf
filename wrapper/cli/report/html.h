/* Appends HTML to the report's page. Text that ccshim did not write, such as a path or a message,
 * must go through html_escape first. */
#pragma once

#include "cache/util/buffer.h"

/* Appends markup as it is. */
#define html(page, ...) buffer_add_text(page, arena_format((page)->arena, __VA_ARGS__))

/* Safe as text and inside quotes. Bytes that are not UTF-8, or that would control or reorder the
 * text around them, are spelled \xNN. */
const char *html_escape(struct arena *arena, const char *text);

/* 0 if `whole` is. */
double percentage(uint64_t part, uint64_t whole);
