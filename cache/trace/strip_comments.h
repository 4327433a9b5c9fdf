/* The outline of a C or C++ file: its text with the words of its comments blanked out.
 *
 * Two files with one outline have the same tokens at the same lines and columns, and draw the same
 * warnings, in every dialect that has // comments. So a comment stays as it is if a compiler might
 * read it (a fall-through note, a nested comment mark, anything outside ASCII), and the start of a
 * comment that begins its line stays marked, since -Wmisleading-indentation sees it. At the first
 * construct that dialects lex differently, the rest of the file is kept whole. */
#ifndef CACHE_TRACE_STRIP_COMMENTS_H
#define CACHE_TRACE_STRIP_COMMENTS_H

#include <stddef.h>

/* Rewrites `text` in place, and returns its new size. */
size_t outline_text(char *text, size_t size);

#endif
