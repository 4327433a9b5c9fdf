/* Hidden inputs: what a script or an unknown program can depend on besides files and variables,
 * such as the host's name or the clock.
 *
 * A result depends only on those that the step seems to have used, and is not stored if it used one
 * that never repeats. A set of them has the bit 1U << hidden_input for each. */
#pragma once

enum hidden_input {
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

enum {
    HIDDEN_INPUTS_OF_MACHINE = (1U << HIDDEN_CLOCK) - 1,
    HIDDEN_INPUTS_ALL = (1U << HIDDEN_NONE) - 1,
};

/* The set that has only this one; empty for HIDDEN_NONE. */
static inline unsigned hidden_bit(enum hidden_input hidden) {
    return hidden == HIDDEN_NONE ? 0 : 1U << hidden;
}
