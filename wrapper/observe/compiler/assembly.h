/* Finds the files that the assembler reads for `.incbin` and `.include`. The preprocessor does not
 * list them. Every text here must end with a NUL. */
#pragma once

#include "cache/util/strvec.h"

/* The text of all the asm statements in C or C++. `*is_literal` says whether each was made only of
 * ordinary strings, so that this is all of it. */
struct bytes assembly_in(struct arena *arena, struct bytes source, bool *is_literal);

/* Appends the names that the two directives give. Those of `.include` start with 'i' and the others
 * with 'b'. Fails if the text may spell a directive or a name in some other way. */
bool assembly_list_files(struct arena *arena, struct bytes assembly, struct strvec *names);

/* How often any text has either directive, with its dot and before an operand. */
size_t assembly_count_directives(struct bytes text);
/* Whether any text has the name of either directive. */
bool assembly_is_mentioned(struct bytes text);
