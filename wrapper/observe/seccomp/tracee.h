/* Reads and changes the memory and registers of a process that is stopped at a system call. */
#pragma once

#ifdef __linux__

#include "cache/util/buffer.h"

#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { ARGUMENT_COUNT = 6 };

bool tracee_read(pid_t pid, uint64_t address, void *into, size_t size);
/* A string of any length, or NULL. */
const char *tracee_read_text(struct arena *arena, pid_t pid, uint64_t address);
/* Unless the process is traced, this cannot make its stack grow. */
bool tracee_write(pid_t pid, uint64_t address, const void *data, size_t size);

/* The system call at which a traced process is stopped. */
struct call_stop {
    enum { AT_NO_CALL, AT_ENTRY, AT_EXIT } point;
    struct seccomp_data call; /* Away from an entry, only its architecture. */
    uint64_t stack;
    int64_t result;
};

/* `was_at_entry`: its last stop at a call was. That decides where the registers leave it open. */
bool tracee_read_stop(pid_t pid, bool was_at_entry, struct call_stop *stop);

/* These two need it to be traced. `has_returned`: the call is over, and its result is to stay. */
bool tracee_set_arguments(pid_t pid, const uint64_t arguments[ARGUMENT_COUNT], bool has_returned);
bool tracee_set_result(pid_t pid, int64_t result);

#endif
