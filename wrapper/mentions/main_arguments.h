/* Tells from its machine code whether a program takes the environment as the third argument of
 * main, which no symbol shows. */
#pragma once

#include <stdbool.h>

/* Only for x86-64, and for the code that gcc and clang put at the start of a program and of main.
 * False for anything else. */
bool main_takes_variables(int fd);
