/* Infers the facts of compiling a command's sources. The command may go on to link.
 *
 *     struct sources *sources = sources_begin(inference, &arguments);   (adds to the arguments)
 *     inference->started_ns = clock_wall_ns();
 *     ... run the compiler ...
 *     sources_finish(sources, capture, succeeded) && inference_finish(...)
 *
 * The facts cover the toolchain for the compile, each file that the preprocessor or the assembler
 * read, and each place where one was sought in vain. Outputs are the caller's: see outputs.h. */
#pragma once

#include "wrapper/observe/compiler/inference.h"

/* Check the step with first_unknown_to_inference first. Appends the flags for a private dependency
 * file to `argv`, if one is of use. NULL if the step cannot be cached; `argv` is then unchanged. */
struct sources *sources_begin(struct inference *inference, struct strvec *argv);

/* `succeeded`: every source was compiled. If that is unknown, say no: it costs only a few facts
 * more. Call it even if the step is not to be cached, since it removes the private file. */
bool sources_finish(struct sources *sources, const struct capture *capture, bool succeeded);
