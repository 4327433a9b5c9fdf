/* Finds results that may depend on a path although the path's text is not in them.
 *
 * Compilers can hash a path into a constant, a symbol or a checksum, or compress it. This file
 * lists the compilers, targets and features that are known not to. Any other result is reused only
 * at the same paths. */
#pragma once

#include "wrapper/step/infer.h"

/* The enum root_flag bits for a root that holds some of the step's sources. */
unsigned hashing_root_flags(const struct step *step, const struct finished_run *run,
                            const char *root);
/* Whether an output may hide any path, even the working directory. */
bool hashing_hides_paths(const struct step *step, int output);
/* As roots_search, in the compressed sections of such an output. Some assemblers, such as conda's,
 * compress all debug information. Fails if a path could still be hidden. */
bool hashing_search_hidden(const struct step *step, int output, struct strvec paths, bool *found);
/* Whether gcc compiled for LTO, so that an object has the command's flags and paths, compressed. */
bool hashing_is_gcc_lto(const struct step *step, const struct finished_run *run);
/* clang names some OpenMP variables by their offset in all the text that it has read, which counts
 * comments, macros and the paths of forced headers. */
bool hashing_uses_offsets(const struct step *step, const struct finished_run *run);
/* clang names an OpenMP target region by the device and inode of its file. If the result has such a
 * name, or one like it in gpu.h, this makes the inodes facts. It fails if a file has been replaced
 * meanwhile. */
bool hashing_pin_inodes(const struct step *step, const struct finished_run *run,
                        struct bypass *bypass);
