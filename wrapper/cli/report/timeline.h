/* Draws one build's steps against time, as SVG, with a bar for each step. A build that is too large
 * for that gets a column for each slice of time instead, whose height is the number of steps that
 * were running. */
#pragma once

#include "wrapper/cli/report/history.h"

void timeline_write(struct buffer *page, const struct build *build);

/* The class that gives the kind its colour. */
const char *kind_class(enum kind kind);
