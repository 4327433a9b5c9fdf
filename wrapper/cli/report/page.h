/* Renders the whole page of `ccshim report`: one file of HTML, CSS (style.css) and SVG, with no
 * script and no link to anything outside it. */
#pragma once

#include "cache/util/table.h"
#include "wrapper/cli/report/history.h"

/* `dir` is the cache's, and `reasons` is as for tables_write. */
struct bytes page_render(struct arena *arena, const struct history *history, const char *dir,
                         const struct table *reasons);

#define PAGE_START "<!DOCTYPE html>"

/* `reasons` maps a rule's name to its `why`. `troubles` are those that belong to no step. */
void tables_write(struct buffer *page, const struct build *build, const struct table *reasons,
                  struct strvec troubles);
void timeline_write(struct buffer *page, const struct build *build);
/* The class that gives the kind its colour. */
const char *kind_class(enum kind kind);

/* Appends markup as it is. Text that ccshim did not write, such as a path or a message, must go
 * through html_escape first. */
#define html(page, ...) buffer_format(page, __VA_ARGS__)

/* Safe as text and inside quotes. Bytes that are not UTF-8, or that would control or reorder the
 * text around them, are spelled \xNN. */
const char *html_escape(struct arena *arena, const char *text);

/* 0 if `whole` is. */
double percentage(uint64_t part, uint64_t whole);
