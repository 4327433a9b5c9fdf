/* Records the facts of running a program: its file, the links on the way to it, its loader and its
 * shared libraries, and the places where those were sought in vain. */
#pragma once

#include "wrapper/observe/compiler/inference.h"

/* A name with no slash is sought on PATH. Fails unless it is a known program (program.h). Its
 * traits are added to the inference's. */
bool programs_record(struct inference *inference, const char *name);

/* Records a search for a program at `path`. Returns whether one is there. */
bool programs_seek(struct inference *inference, const char *path);
/* The same in each folder of PATH. Returns the first that is found, or NULL. */
const char *programs_seek_on_path(struct inference *inference, const char *name);

/* The libraries that dyld would load for a Mach-O program. Does nothing for another file. */
void programs_record_dylibs(struct inference *inference, const char *path);
