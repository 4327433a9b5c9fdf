/* Reads what the system tells about a parent process, and peeks at standard input. It is
 * implemented in ancestor_linux.c and ancestor_other.c. */
#pragma once

#include "cache/util/strvec.h"

struct ancestor {
    long pid, parent;
    uint64_t started; /* Tells it from others that have had its pid. */
    bool has_terminal;
    bool is_fork; /* It still runs its parent's program, as a subshell does. */
    char name[16];
};

bool ancestor_read(long pid, struct ancestor *ancestor);
/* Its "cmdline" or its "environ", as far as 64 KiB. Empty if unknown. */
struct strvec ancestor_list(struct arena *arena, long pid, const char *name);
/* Whether its own stderr leads anywhere but the null device. True if unknown. */
bool ancestor_keeps_errors(long pid);

/* Copies what waits in the pipe on stdin, and leaves it there. */
bool peek_at_pipe(char *text, size_t room, size_t *size);
