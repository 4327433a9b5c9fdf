/* What a step's inputs look like, for probe.c. A probe builds a program that does nothing useful.
 */
#pragma once

#include "wrapper/step/step.h"

/* How much code the only input has. An object has what the source beside it has, or else a main. */
enum substance {
    SUBSTANCE_NONE,  /* It is empty, or has one variable, or one function that only returns. */
    SUBSTANCE_MAIN,  /* It is short, and main is its only function. */
    SUBSTANCE_SMALL, /* It is short. */
    SUBSTANCE_LARGE, /* Or unreadable, or one of several. */
};

/* Takes nothing away from stdin. */
enum substance input_substance(const struct step *step);

/* All false unless there are only one or two inputs, and they are small. */
struct small_inputs {
    bool have_main, have_source, have_throwaway_name;
};

struct small_inputs inputs_if_small(const struct step *step);

enum input_name {
    NAME_ORDINARY,
    NAME_THROWAWAY, /* Such as test.c, which real code may be called too. */
    NAME_OF_PROBE,  /* Such as has_avx.c. */
};

enum input_name input_name_of(const char *path);
bool input_is_stdin(const char *path);
/* Whether it is an object with no main, no source beside it, and a name that someone chose. */
bool input_is_library_code(const struct step *step);
/* Whether the step links an object with such a name and some work to do, and names no output. */
bool input_is_named_program(const struct step *step);
/* Whether the input or the output has a name or a folder that looks as if mktemp made it. */
bool step_uses_temporary_files(const struct step *step);
