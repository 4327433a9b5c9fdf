/* Which folder each fixed name in a precompiled file stands for.
 *
 * A step that reads the file must use the same names, although it may run with another environment
 * active or other folders listed. The file's bytes are shared between machines, so the record is in
 * an extended attribute. Without one, the reader goes by the names that it finds for itself. */
#pragma once

#include "wrapper/step/step.h"

void naming_record_write(const struct step *step, const char *path);

/* Makes `names` agree with the file's record, and adds the sources that its writer had copies of.
 */
void naming_record_apply(struct arena *arena, const char *path, struct fixed_names *names,
                         struct strvec *sources);
