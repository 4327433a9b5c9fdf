/* The rankings: files, headers, rules, fallbacks, bypasses and trouble with the remote. */
#ifndef WRAPPER_CLI_REPORT_TABLES_H
#define WRAPPER_CLI_REPORT_TABLES_H

#include "cache/util/table.h"
#include "wrapper/cli/report/history.h"

/* `reasons` maps a rule's name to its `why`. `troubles` are those that belong to no step. */
void tables_write(struct buffer *page, const struct build *build, const struct table *reasons,
                  struct strvec troubles);

#endif
