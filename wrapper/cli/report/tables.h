/* Writes the report's tables: the files that took the most time and memory, the headers that caused
 * the most misses, and the commonest rules, fallbacks, bypasses and remote errors. */
#pragma once

#include "cache/util/table.h"
#include "wrapper/cli/report/history.h"

/* `reasons` maps a rule's name to its `why`. `troubles` are those that belong to no step. */
void tables_write(struct buffer *page, const struct build *build, const struct table *reasons,
                  struct strvec troubles);
