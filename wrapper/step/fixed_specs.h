/* Lets a gcc that lies in a folder with a fixed name be installed anywhere.
 *
 * conda writes each environment's path into the link command in gcc's specs file. A step that does
 * not link never uses that command. So its key has the file's text with fixed names there, and the
 * file itself is no fact. */
#pragma once

#include "wrapper/step/step.h"

void fixed_specs_extend_key(struct step *step);
/* Drops the fact of each specs file that the key has as the step read it. */
void fixed_specs_forget(const struct step *step, struct recording *recording);
