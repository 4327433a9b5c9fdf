/* What is known about the programs that nvcc runs, and about the flags that change how it runs
 * them. `words` are from nvcc_all_words; `argv` is a stage's. */
#pragma once

#include "cache/util/strvec.h"

/* Patterns for the programs' names. */
#define NVCC_DEVICE_STAGES "cudafe++ cicc ptxas"
/* Starts the name of each temporary file. Eight digits of nvcc's pid follow. */
#define NVCC_SCRATCH_PREFIX "tmpxft_"

/* With its files of options expanded, and the flags that its variables add. */
struct strvec nvcc_all_words(struct arena *arena, struct strvec typed);
/* The first CUDA source, if the command compiles one from a file; or NULL. */
const char *nvcc_cuda_source(struct strvec words);
/* The words as one text, less each -gencode after the first. */
const char *nvcc_without_added_targets(struct arena *arena, struct strvec words);
/* Whether --threads would run more stages at once, and change nothing else. */
bool nvcc_would_gain_by_threads(struct strvec words);
/* Whether every path in the device code is in PTX at some point, where it can be mapped. */
bool nvcc_shows_paths(struct strvec words);
/* Whether the preprocessor is sure to drop the comments, so that no stage sees them. */
bool nvcc_drops_comments(struct arena *arena, struct strvec words);
/* The flags that are passed on to the host compiler by name, and those that may be for want of
 * another meaning. */
struct strvec nvcc_host_flags(struct arena *arena, struct strvec words);

/* `traits` are the program's. */
bool nvcc_is_device_stage(const char *path, unsigned traits);
bool nvcc_is_host_stage(struct strvec argv, unsigned traits);
/* These two take the path of a stage's program. */
bool nvcc_stage_ignores_cwd(const char *program);
bool nvcc_stage_makes_ptx(const char *program, const char *output);
/* Such as "sm_80", or "". */
const char *nvcc_stage_target(struct strvec argv);
/* If the stage makes the module id, which sets the file's internal symbols apart from any other
 * file's: the place in `argv` of the path that it hashes for that. Otherwise 0. */
size_t nvcc_stage_id_path(struct strvec argv);
/* The end of a module id, if that is made of the time and a pid; otherwise "". */
const char *nvcc_random_part_of_id(const char *id);
