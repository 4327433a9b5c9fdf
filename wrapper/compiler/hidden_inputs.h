/* Hidden inputs: what a script or an unknown program can depend on besides files and ordinary
 * variables, such as PATH, the host's name or the clock.
 *
 * A result depends only on those that the step seems to have used (mentions.h), and is not stored
 * if it used one that never repeats. A set of them has the bit 1U << hidden_input for each. */
#pragma once

#include <stddef.h>

/* Remembered in the memo: never renumber. */
enum hidden_input {
    /* Variables that differ from one call to the next, and that few programs take notice of. */
    HIDDEN_PATH,
    HIDDEN_MAKE,
    HIDDEN_TMPDIR,
    HIDDEN_SHELL,
    HIDDEN_SESSION,
    HIDDEN_SETTINGS,
    /* The machine. */
    HIDDEN_HOST,
    HIDDEN_USER,
    HIDDEN_LIMITS,
    HIDDEN_CORES,
    /* These never come out the same twice. */
    HIDDEN_CLOCK,
    HIDDEN_RANDOM,
    HIDDEN_PID,
    HIDDEN_KERNEL, /* The kernel's figures of the moment, such as free memory. */
    HIDDEN_NONE
};

enum { HIDDEN_INPUTS_OF_VARIABLES = (1U << HIDDEN_HOST) - 1 };

/* The set that has only this one; empty for HIDDEN_NONE. */
static inline unsigned hidden_bit(enum hidden_input hidden) {
    return hidden == HIDDEN_NONE ? 0 : 1U << hidden;
}

/* The hidden input that a variable belongs to, or HIDDEN_NONE. Its name need not end with a NUL. */
enum hidden_input hidden_input_of_name(const char *name, size_t length);
