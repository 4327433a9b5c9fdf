/* The back end for a shared folder, which may be on NFS and have many users. It takes no locks: a
 * file is written under a temporary name and then renamed. layout.h has the layout. */
#pragma once

#include "cache/agent/keyed/keyed.h"

extern const struct keyed_backend folder_backend;
