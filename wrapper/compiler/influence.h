/* Hidden inputs: what a script or an unknown program can depend on besides files and ordinary
 * variables, such as PATH, the host's name or the clock.
 *
 * A result depends only on those that the step seems to have used (mentions.h), and is not stored
 * if it used one that never repeats. A set of them has the bit 1U << hidden_input for each. */
#ifndef WRAPPER_COMPILER_INFLUENCE_H
#define WRAPPER_COMPILER_INFLUENCE_H

#include <stddef.h>

/* Remembered in the memo: never renumber. */
enum influence {
    /* Variables that differ from one call to the next, and that few programs take notice of. */
    INFLUENCE_PATH,
    INFLUENCE_MAKE,
    INFLUENCE_TMPDIR,
    INFLUENCE_SHELL,
    INFLUENCE_SESSION,
    INFLUENCE_SETTINGS,
    /* The machine. */
    INFLUENCE_HOST,
    INFLUENCE_USER,
    INFLUENCE_LIMITS,
    INFLUENCE_CORES,
    /* These never come out the same twice. */
    INFLUENCE_CLOCK,
    INFLUENCE_RANDOM,
    INFLUENCE_PID,
    INFLUENCE_KERNEL, /* The kernel's figures of the moment, such as free memory. */
    INFLUENCE_NONE
};

enum { INFLUENCES_OF_VARIABLES = (1U << INFLUENCE_HOST) - 1 };

/* The influence that a variable (NAME=value) belongs to, or INFLUENCE_NONE. */
enum influence influence_of_variable(const char *variable);
/* The same for a name alone, which need not end with a NUL. */
enum influence influence_of_name(const char *name, size_t length);

#endif
