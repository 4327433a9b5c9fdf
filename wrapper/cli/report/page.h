/* The page of `ccshim report`: one file of HTML, CSS and SVG, with no script and no reference. */
#ifndef WRAPPER_CLI_REPORT_PAGE_H
#define WRAPPER_CLI_REPORT_PAGE_H

#include "wrapper/cli/report/tables.h"

/* `dir` is the cache's, and `reasons` is as for tables_write. */
struct bytes page_render(struct arena *arena, const struct history *history, const char *dir,
                         const struct table *reasons);

#define PAGE_START "<!DOCTYPE html>"

#endif
