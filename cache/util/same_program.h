/* Recognizes a copy of a program. A Python wheel cannot hold links, so the drop-ins that it
 * installs are copies of ccshim. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* Whether two files are one, or are copies of one compiled program. Only files of equal size are
 * opened. */
bool same_program(const char *a, const struct stat *a_status, const char *b,
                  const struct stat *b_status);
bool same_program_at(const char *a, const char *b);
