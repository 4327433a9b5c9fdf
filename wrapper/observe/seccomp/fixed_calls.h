/* Makes fixed names (wrapper/process/fixed_names.h) work for a traced process.
 *
 * Before a system call, each path with a fixed name is replaced by the real one, which is written
 * below the process's stack. Afterwards the registers are put back. Where the kernel answers with a
 * path, as getcwd does, the answer gets a fixed name. The policy sees only real paths.
 *
 * If the step comes by a folder's real name in some other way, such as from a file, that folder is
 * noted in the observations. If it does what cannot be translated, it is to run at real names. */
#pragma once

#ifdef __linux__

#include "wrapper/observe/seccomp/syscalls.h"

/* `stack` is the process's stack pointer. Changes `call` to what the kernel will see. */
void fixed_calls_enter(struct policy *policy, pid_t pid, uint64_t stack, struct seccomp_data *call);
void fixed_calls_leave(struct policy *policy, pid_t pid, int64_t result);
/* The process has become another program. */
void fixed_calls_exec(struct policy *policy, pid_t pid);
/* Call after the policy has seen a call. Returns false if the call must not be made, because the
 * step is to start again at real names. */
bool fixed_calls_may_go_on(struct policy *policy);

/* Facts are about to be spelled from `real`, which is where the kernel says that a folder is. */
void fixed_calls_note_base(struct policy *policy, const char *real);
/* Whether a second run would simply make the file anew: it is a temporary file, or is named by the
 * command or after the output. */
bool fixed_calls_is_own_file(const struct policy *policy, const char *path);

#endif
