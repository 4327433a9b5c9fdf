/* Runs the preprocessor for what the text of the sources leaves in doubt: the names that macros
 * give to #include, whether a time macro is expanded, and the text of asm statements. */
#pragma once

#include "wrapper/observe/compiler/includes.h"

/* The source as the preprocessor leaves it, for each architecture in turn. It also gives each file
 * its `computed` directives, and takes the macros of gcc's precompiled header. */
bool preprocessed_take(struct includes *includes, struct bytes *text);

/* Runs it again, to see whether macros make a _Pragma for "GCC dependency", of which it would
 * otherwise leave no trace. */
bool preprocessed_may_compare_dates(struct includes *includes);

/* Whether it or the compiler's messages have a string like those of __DATE__, __TIME__ and
 * __TIMESTAMP__. */
bool preprocessed_has_time(struct bytes text, struct bytes messages);

/* Records the files that the assembler reads for this assembly. */
bool preprocessed_record_assembled(struct includes *includes, struct bytes assembly);
