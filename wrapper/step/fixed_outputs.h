/* Puts real names in place of fixed ones (wrapper/process/fixed_names.h) in the files that a step
 * wrote, after a run and after a hit alike. Stored results keep the fixed names.
 *
 *   Dependency files   get the line breaks that the compiler would have chosen.
 *   Other text         gets the real names as they are.
 *   Binary files       keep their size: a real name gets as many slashes in front as it needs. A
 *                      string that only the run-time library reads is shortened instead.
 *   Precompiled files  and bitcode are left alone, so that the steps that read them are shared too.
 */
#pragma once

#include "wrapper/step/step.h"

/* Whether the file can be given real names throughout. It cannot if it has a name in pieces or
 * respelled, or may have one in a compressed part; or if a script may have put one in the program's
 * text. */
bool fixed_output_is_usable(const struct step *step, const char *path, bool ran_scripts);

/* clang's precompiled header names its source, and clang-scan-deps reads that instead. This gives
 * the source a name that works without ccshim, from the same working directory. It is the same in
 * every checkout, so call this before the file is stored. */
bool fixed_output_expose_source(const struct step *step, const char *path);

/* Rewrites the file. If it has any name to change and `original` is not NULL, that gets a
 * descriptor of a copy from before. */
bool fixed_output_rewrite(const struct step *step, const char *path, int *original);
