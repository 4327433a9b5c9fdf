/* Finding out whether a source may include a pipe or a device, without opening one.
 *
 * A run of the preprocessor for ccshim's own purposes would wait on such a file for ever, or take
 * what was meant for the compile. Where that run is not observed, the text is all there is to go
 * by. So every directive is followed, whatever the conditions around it, into every search folder
 * of the command. The compiler's own folders are taken to hold ordinary files. */
#ifndef WRAPPER_STEP_SPECIAL_INCLUDES_H
#define WRAPPER_STEP_SPECIAL_INCLUDES_H

#include "wrapper/step/step.h"

/* The path of one that the step may open, or NULL. */
const char *includes_special_file(const struct step *step);

#endif
