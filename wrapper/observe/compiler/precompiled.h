/* Asks the compiler what a precompiled header holds. Its macros need not be in any file that the
 * step reads. The answer is kept for each content of the header. */
#pragma once

#include "wrapper/observe/compiler/includes.h"

/* For the one that gcc has loaded, which `preprocessed` names. Takes its macros for the walks to
 * come. */
bool precompiled_take_of_gcc(struct includes *includes, const char *preprocessed);
/* For those that clang is told to load. Takes the macros of their command lines, and appends the
 * files that they were made from. */
bool precompiled_take_of_clang(struct includes *includes, struct strvec *sources);
