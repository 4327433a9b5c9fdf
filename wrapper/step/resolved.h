/* Handles the facts that arise when gcc resolves a path, one readlink at a time.
 *
 * gcc resolves its inputs and its output only to see whether they are the same file, so those facts
 * can be dropped. It also resolves each system header, and uses the resolved path if that is
 * shorter. The result can then depend on where the project lies, and on links along the way. */
#pragma once

#include "cache/util/table.h"
#include "wrapper/step/infer.h"

/* Returns false, having changed nothing, if the result holds only where it was made. Otherwise
 * drops the facts that cannot matter, and frees the rest from the directory. */
bool infer_from_resolved_paths(const struct step *step, struct recording *recording, bool succeeded,
                               bool is_gcc, struct constraints *constraints);

/* Whether the fact is about a path outside the system's folders that the step resolved. */
bool was_resolved(const struct fact *fact);
/* Whether a flag or a variable adds a folder of system headers that is not the system's own. */
bool has_own_system_folder(const struct step *step);
/* Adds each link that resolving an absolute path follows. */
void add_links_on_way(struct arena *arena, struct table *links, const char *path);
