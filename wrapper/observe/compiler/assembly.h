/* Looks for `.incbin` and `.include` in inline assembly. The preprocessor does not list such files.
 */
#pragma once

#include "cache/util/buffer.h"

/* Whether preprocessed C or C++ has inline assembly that could make the assembler read a file.
 * Errs towards yes. */
bool assembly_may_read_files(struct arena *arena, struct bytes preprocessed);
