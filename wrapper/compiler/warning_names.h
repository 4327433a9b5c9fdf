/* The warnings that only one of gcc and clang has, as patterns for matches_any, without -W. */
#pragma once

extern const char warnings_of_clang[], warnings_of_gcc[];
/* Those of clang that gcc has had only since 13, 14 or 15, or has only with a value. */
extern const char warnings_new_to_gcc[];
