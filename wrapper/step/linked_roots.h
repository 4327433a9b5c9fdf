/* Roots whose paths have a symbolic link in them, such as a checkout in a home folder that is one.
 *
 * gcc uses the real path of a system header only if that is shorter. So where a root's real path is
 * no shorter than the root, gcc spells its headers as it would if there were no link. */
#pragma once

#include "wrapper/step/infer.h"

bool root_has_shorter_path(const char *root);
/* The roots, followed by the real path of each that has a link in it. */
struct strvec roots_with_real_paths(const struct step *step);

/* Restates what gcc learned by resolving paths as if such roots had no link. Changes nothing if a
 * link may have reached the result. */
void linked_roots_hide(const struct step *step, struct recording *recording);
