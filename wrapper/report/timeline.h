/* One build's steps against time, as SVG, with a row for each step that ran at once. In a large
 * build short neighbours share a bar, so that the drawing's size has a bound. */
#ifndef WRAPPER_REPORT_TIMELINE_H
#define WRAPPER_REPORT_TIMELINE_H

#include "wrapper/report/history.h"

void timeline_write(struct buffer *page, const struct build *build);

/* The class that gives the kind its colour. */
const char *kind_class(enum kind kind);

#endif
