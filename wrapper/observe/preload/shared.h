/* What the monitor shares with the library that it preloads into known compilers.
 *
 * Most of a compiler's calls on paths find nothing, or only resolve a name. The library makes those
 * through the gate, a page of code at a fixed address from which the seccomp filter lets them pass,
 * and logs what it saw. Every other call is stopped as usual, so nothing is missed if the library
 * is not loaded, does not know a function, or finds the log busy or full. The monitor reads the log
 * before it answers a call, so it learns of everything in order.
 *
 * A file that exists is never opened through the gate. Only the monitor can tell whether its stamp
 * would show a later change, and if not, it must read the file before the compiler does.
 *
 * One file in memory holds the library, the gate and `struct preload_shared`. */
#pragma once

#include "cache/trace/name_set.h"

/* The file's descriptor follows this. */
#define PRELOAD_VARIABLE "LD_PRELOAD=/proc/self/fd/"

enum {
    GATE_SIZE = 64 << 10, /* The largest page. */
    GATE_OFFSET = 4 * GATE_SIZE,
    SHARED_OFFSET = GATE_OFFSET + GATE_SIZE,
    LOG_SIZE = 64 << 10,
};

/* Below any position-independent program, and above where gcc puts precompiled headers. */
#define GATE_ADDRESS 0x4c00000000UL

enum logged_call { LOGGED_OPEN, LOGGED_STAT, LOGGED_LSTAT, LOGGED_ACCESS, LOGGED_READLINK };

enum presence {
    IS_UNKNOWN,
    IS_PRESENT,
    IS_ABSENT,
    IS_UNLISTED, /* Absent, by the list of a folder's names. */
};

/* If something is at the path, a `struct stat` of it follows, as lstat gives it. Then comes the
 * path. */
struct log_entry {
    uint16_t size; /* With all that, and padded to a multiple of this structure's alignment. */
    uint8_t call, presence;
    int32_t pid;
    uint64_t flags; /* Of open, or the mode of access. */
};

struct preload_shared {
    atomic_bool is_busy; /* A lock that no one waits for. */
    atomic_bool is_off;  /* The library is to leave every call to the monitor. */
    bool uses_huge_pages;
    _Atomic int32_t last_started; /* The pid of the last process whose loader has finished. */
    _Atomic uint64_t log_size;    /* Of the entries that are complete. */
    _Alignas(struct log_entry) char log[LOG_SIZE];
    struct name_set names;
};
