/* The names that matter even if macros put them together, and which of their letters a word or a
 * string could supply. A set of letters is a uint64_t. */
#pragma once

#include "wrapper/observe/compiler/tokens.h"

/* What the names stand for. */
enum topic {
    TOPIC_CLOCK = 1,
    TOPIC_ASSEMBLY = 2,   /* The assembler may read a file. */
    TOPIC_DEPENDENCY = 4, /* #pragma GCC dependency */
    TOPIC_PROBE = 8,      /* The start of __has_include or its kin, other than in the whole name. */
};

/* All the letters of two topics. */
static const uint64_t LETTERS_OF_ASSEMBLY = ((1ULL << 24) - 1) << 8;
static const uint64_t LETTERS_OF_PROBES = ((1ULL << 9) - 1) << 42;

/* These are kept with the letters. */

/* Some string has what an assembler would take for a macro's parameter. */
static const uint64_t PIECES_HAVE_SUBSTITUTION = 1ULL << 59;
/* A dot could begin a directive of the assembler, */
static const uint64_t PIECES_HAVE_DOT = 1ULL << 60;
/* or could if a word beside it were a macro. That is left open only where no `macros` are given. */
static const uint64_t PIECES_MAY_HAVE_DOT = 1ULL << 61;
static const uint64_t PIECES_ARE_PASTED = 1ULL << 62;
/* So any code may become part of the group. */
static const uint64_t PIECES_LEAVE_PARENTHESIS_OPEN = 1ULL << 63;

/* Whether something else could come to stand on each side of a word. */
struct sides {
    bool left, right;
};

uint64_t letters_of_word(struct bytes word, struct sides sides);
/* `decoded` is written over. */
uint64_t letters_of_string(struct buffer *decoded, struct token token);
/* Whether the word is the start of one of the assembler's directives here. */
bool letters_start_directive(struct bytes word);
/* The topics of the names that have all their letters in the set. */
unsigned letters_topics(uint64_t letters);
