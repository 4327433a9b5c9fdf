/* Blanks out the words in a C or C++ file's comments, so that editing a comment need not cause a
 * miss. What is left is called the file's outline.
 *
 * Two files with the same outline have the same tokens at the same lines and columns, and draw the
 * same warnings, in every dialect that has // comments. So a comment is left alone if a compiler
 * might read it (a fall-through note, a nested comment mark, anything outside ASCII). The start of
 * a comment that begins its line stays marked, since -Wmisleading-indentation sees it. From the
 * first construct that dialects lex differently, the rest of the file is left alone. */
#pragma once

#include <stddef.h>

/* Rewrites `text` in place, and returns its new size. */
size_t outline_text(char *text, size_t size);
