/* Renders the whole page of `ccshim report`: one file of HTML, CSS (style.css) and SVG, with no
 * script and no link to anything outside it. */
#pragma once

#include "wrapper/cli/report/tables.h"

/* `dir` is the cache's, and `reasons` is as for tables_write. */
struct bytes page_render(struct arena *arena, const struct history *history, const char *dir,
                         const struct table *reasons);

#define PAGE_START "<!DOCTYPE html>"
