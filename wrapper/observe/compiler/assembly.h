/* Finds the files that the assembler reads for `.incbin` and `.include`. The preprocessor does not
 * list them. Every text here must end with a NUL. */
#pragma once

#include "cache/util/strvec.h"

/* Appends what a string between its quotes stands for. Fails at an escape that may be any letter.
 */
bool assembly_decode(struct bytes string, struct buffer *text);

struct source_strings {
    struct bytes assembly; /* The text of all the asm statements. */
    struct bytes others;   /* Each other string on a line, joined with those beside it. */
    bool is_computed;      /* The text of a statement is a constant expression. */
};

/* `source` is preprocessed C or C++. */
struct source_strings assembly_strings_of(struct arena *arena, const char *source);

/* Appends the names that the two directives give. Those of `.include` start with 'i' and the others
 * with 'b'. Fails if the text may spell a directive or a name in some other way. */
bool assembly_list_files(struct arena *arena, struct bytes assembly, struct strvec *names);

/* Whether any text has either directive, with its dot and before an operand. */
bool assembly_has_directive(struct bytes text);
