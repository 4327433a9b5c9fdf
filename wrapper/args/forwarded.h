/* Flags that the driver forwards to another program, such as `-Xclang -emit-pch`, `-mllvm -polly`
 * or
 * `-Wa,--64`. What such an argument does depends on its operand, and not on its own name. */
#pragma once

#include "wrapper/args/command.h"

/* The argument's option, with the role and traits of its operand. The arguments before it in
 * `command` must have been classified already. */
const struct option *forwarded_option(struct arena *arena, const struct command *command,
                                      const struct argument *argument);
