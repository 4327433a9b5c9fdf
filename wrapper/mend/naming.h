/* Chooses whether a step is to run at its real paths, or at fixed names
 * (wrapper/process/fixed_names.h).
 *
 * A plain compile runs at its real paths, since its result can be shown to hold elsewhere
 * (wrapper/step/rebase.h), and that is faster. With `relocate = on`, most other steps run at fixed
 * names. Those that match paths against a pattern or a profile do not. */
#pragma once

#include "wrapper/step/step.h"

enum naming {
    NAMING_REAL,
    NAMING_FIXED,      /* For the sake of sharing. It may run at real names instead. */
    NAMING_FIXED_ONLY, /* It reads a precompiled file that has fixed names in it. */
};

/* Unless the answer is NAMING_REAL, this sets `step->fixed`, and may add flags. `shares` says that
 * fixed names are wanted wherever they help. */
enum naming naming_choose(struct step *step, bool shares);

/* For a step that will run at real names, although its objects may have been made at fixed ones. */
void naming_map_objects(struct step *step);

/* Whether it writes a precompiled header or a module. */
bool is_precompiling(const struct step *step);

/* Call when a step at fixed names has written this file. */
void naming_note_output(const struct step *step, const char *path);
