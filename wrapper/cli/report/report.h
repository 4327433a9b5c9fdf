/* `ccshim report FILE.html`: writes a page about recent builds. An old page is replaced only once
 * the new one is complete, and a file that does not look like a page is left alone. */
#pragma once

#include "wrapper/cli/common/context.h"

int cli_report(const struct cli *cli, struct strvec arguments);
