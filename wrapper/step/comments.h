/* Works out in which of a compile's sources the comments cannot have reached the result, so that
 * an edit to them may hit.
 *
 * A comment reaches a result when a diagnostic quotes its line, when clang's debug information has
 * a checksum of its file, or when clang checks its file against a precompiled one. In each case the
 * file's name is there too, so a file that is named in none of them is safe. Of a file that only
 * diagnostics name, the quoted lines alone must stay the same: see quoted_lines.h. */
#pragma once

#include "wrapper/step/infer.h"

/* Lets those facts match by outline. The step must be a plain compile that succeeded, with known
 * flags and programs. */
void comments_allow_edits(const struct step *step, const struct finished_run *run,
                          struct constraints *constraints);
