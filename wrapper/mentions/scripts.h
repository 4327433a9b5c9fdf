/* Finds what scripts in Python, Perl and awk mention: see mentions.h.
 *
 * An interpreter copies its whole environment, and draws random numbers, before the script starts.
 * So does its library. None of that reaches a result unless the script asks for it. So the
 * interpreter and the common modules of its library are taken on trust, and all other code is
 * searched for the words that lead to a variable or to a hidden input. */
#pragma once

#include "wrapper/mentions/mentions.h"

/* What the code in one language that a step has read so far could do. Start with `mentions` set and
 * the rest zero. */
struct script {
    struct mentions *mentions;
    unsigned exposed; /* The hidden inputs that it can use, if the interpreter asks for them. */
    bool shows_order; /* Of a set or a hash, which is random unless a seed is given. */
    bool lists_folders, reads_mtimes;
    bool runs_files;        /* It takes files of any name for code. */
    bool makes_temporaries; /* It has files made with random names. */

    /* Python's is judged as a whole, since one module can use what another has made. */
    struct python_token *tokens;
    size_t token_count;
    struct table modules; /* The names that its own files may be imported by. */
};

/* Each text must be followed by a NUL. */
void python_read(struct script *script, struct bytes text);
void python_finish(struct script *script);
void perl_read(struct script *script, struct bytes text);
void awk_read(struct script *script, struct bytes text);

/* Whether the path is that of a module of Perl's library that is taken on trust. */
bool perl_trusts(const char *path);
