/* Reads a point in time, in the forms that scripts have at hand:
 *
 *   2h  1h30m  1.5d  90 minutes  2 hours ago       before now
 *   1738324800  @1738324800.25  1738324800250      since 1970: seconds, or 13, 16 or 19 digits
 *   2025-01-31  2025-01-31T12:00:00Z  2025-01-31 12:00:00.25 +01:00
 *   Fri Jan 31 12:00:00 UTC 2025                   as `date` prints it, and `date -R`
 *
 * A time with no zone is local. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Both times are since 1970. */
bool moment_parse(const char *text, uint64_t now_ms, uint64_t *moment_ms);
