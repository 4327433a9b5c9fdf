/* The observer for machines without seccomp: it asks the compiler what it reads.
 *
 * The preprocessed text and the programs that -### names go into the key, and the files that the
 * preprocessor lists become facts. That is exact only for a plain compile by a known compiler that
 * includes nothing through the assembler, so every other step is a bypass. */
#pragma once

#include "wrapper/observe/interface/observer.h"

extern const struct observer compiler_observer;
