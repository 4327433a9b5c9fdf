/* Guesses which hidden inputs (hidden_inputs.h) a script or a program uses, by searching its text
 * for names such as $RANDOM or MAKEFLAGS. Each function returns a set of them, erring towards more.
 *
 * System calls cannot tell this. Reading a variable takes none, and a shell asks for its pid, its
 * user, the host's name and the time whether or not the script wants them. */
#pragma once

#include "cache/store/memo.h"
#include "wrapper/compiler/hidden_inputs.h"

/* Text that builds names, or lists what is set, could learn any of these. */
enum {
    HIDDEN_INPUTS_BY_ANY_NAME = HIDDEN_INPUTS_OF_VARIABLES | 1U << HIDDEN_HOST | 1U << HIDDEN_USER
};

/* In commands for a shell, which must be followed by a NUL. */
unsigned mentions_in_script(struct bytes text);
/* In anything else: the names of variables. */
unsigned mentions_in_data(struct bytes data);

/* A file that a shell has opened. */
unsigned mentions_in_script_file(const char *path);
/* Any other file. A program that uses `environ` counts as naming every variable. */
unsigned mentions_in_file(struct memo *memo, const char *path);
/* The functions of the C library that a shared library names. This is for code that runs inside a
 * compiler, whose system calls cannot be told from the compiler's own. */
unsigned mentions_of_functions(const char *path);
