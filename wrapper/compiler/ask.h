/* Running a compiler for ccshim's own purposes, such as learning its version. It is not observed,
 * reads no input, and prints only into the capture. */
#pragma once

#include "wrapper/compiler/compiler.h"
#include "wrapper/process/capture.h"

/* Fails unless it exits with 0. Release the capture either way. If a signal interrupts it, this
 * process gets the same signal. */
bool compiler_ask(struct memo *memo, const struct compiler *compiler, struct strvec arguments,
                  struct capture *capture);
