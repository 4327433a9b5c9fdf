/* Asks the driver what it would run, and records the facts behind that answer: the driver, each
 * program and its libraries, specs and configuration files, and the choice of Xcode and SDK. It
 * also records where a new file would change the answer.
 *
 * Asking takes a run or two of the driver, so call it from a `struct question` (inference.h). */
#pragma once

#include "wrapper/observe/compiler/inference.h"

struct toolchain {
    struct strvec *commands; /* As -### prints them. */
    size_t command_count;
    const char *target;   /* Its triple, or "". */
    struct strvec lines;  /* The rest of what the driver printed. */
    bool reads_variables; /* A specs file does, so the answer must not be kept. */
};

/* `arguments` are a whole command, whose inputs must exist. Nothing is run or written. Fails if
 * the driver rejects them, or would run an unknown program. */
bool toolchain_ask(struct inference *inference, struct strvec arguments,
                   struct toolchain *toolchain);

/* Whether the driver might answer otherwise in another directory. */
bool toolchain_depends_on_cwd(const struct step *step);
/* The word after each `flag` in the commands. */
struct strvec toolchain_values(struct arena *arena, const struct toolchain *toolchain,
                               const char *flag);
/* What follows `start` in the first of `lines` that has it, or NULL. */
const char *toolchain_says(struct strvec lines, const char *start);

/* For toolchain.c: what clang's driver looks at by itself. It is in clang_driver.c. */
void clang_driver_record(struct inference *inference, const struct toolchain *toolchain);
