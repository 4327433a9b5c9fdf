/* Finds a cache folder on a local disk, for a user whose usual one is on a network file system.
 *
 * It is /var/tmp/ccshim-cache-UID-HASH, or the same in /tmp, where HASH is of the usual folder's
 * path. TMPDIR plays no part, since job schedulers and Bazel change it from one call to the next.
 * Anyone can make a folder there, so one is used only if it is this user's and closed to others. */
#pragma once

#include "cache/util/arena.h"

/* Makes the folder if need be. NULL if `usual` will do, or if no local folder can be had. */
const char *local_folder_for(struct arena *arena, const char *usual);
