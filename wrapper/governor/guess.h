/* Guesses the memory of a step that has never run, from its command and the sizes of its inputs. */
#pragma once

#include "wrapper/step/step.h"

struct guess {
    uint64_t likely;
    uint64_t most; /* It is not taken to need more, however much other steps took. */
};

struct guess guess_memory(const struct step *step);
