/* Under a redirect, makes a stopped process's system call for it, on the redirected paths, and
 * hands it the answer. */
#pragma once

#ifdef __linux__

#include "wrapper/observe/seccomp/syscalls.h"

/* Leaves `*response` alone if the call may simply go on. Returns false if it can neither go on nor
 * be made here. Needs Linux 5.9. */
bool emulate_call(struct policy *policy, int listener, const struct seccomp_notif *request,
                  struct seccomp_notif_resp *response);

#endif