/* Finds out whether a source may #include a pipe or a device, without opening one.
 *
 * If ccshim ran the preprocessor on such a source, it could hang, or consume input that was meant
 * for the real compile. So this reads the text and follows every #include into every search folder
 * of the command, whatever #if it is under. The compiler's own folders are assumed to hold ordinary
 * files. */
#pragma once

#include "wrapper/step/step.h"

/* The path of one that the step may open, or NULL. */
const char *includes_special_file(const struct step *step);
