/* The preloaded library's own functions: see shared.h.
 *
 * It must load into a program of any glibc, whichever one ccshim was built with. So it is linked to
 * no library, and calls only syscall, malloc, errno's function and __realpath_chk. Nothing here
 * waits or keeps state outside the lock, so it is safe in threads and in signal handlers. */
#pragma once

#include "wrapper/observe/preload/shared.h"

#include <sys/stat.h>

/* Gives one of the C library's names to a function, whatever the headers make of that name. */
#define EXPORT(function, name)                                                                     \
    extern __typeof__(function) export_##name __asm__(#name)                                       \
        __attribute__((alias(#function), visibility("default")))

/* NULL until the library has started, or if it could not. */
extern struct preload_shared *shared;

/* It has opened a file as gcc's preprocessor does, so a path that it fails to resolve is
 * only one more place where a header is not. */
extern atomic_bool seeks_headers;

/* Makes a system call that the filter lets pass. Returns its result, or an errno negated. */
long through_gate(long number, const char *path, const void *second, long third);

/* What lies there differs by process, or is not a file. */
bool is_kernel_path(const char *path);
/* Takes the lock, if a call on this path can be logged. */
bool log_begin(const char *path);
void log_end(void);

/* As lstat. After IS_UNKNOWN, the call must be left to the monitor. */
enum presence look_up(const char *path, struct stat *entry);
/* With what look_up gave. If this fails, the call must be left to the monitor. */
bool log_call(enum logged_call call, unsigned flags, const char *path, enum presence presence,
              const struct stat *entry);

size_t text_length(const char *text);
/* NULL unless the text starts with the prefix. */
const char *text_after(const char *text, const char *prefix);
/* Goes forwards, so the two may overlap if `to` is the lower. */
void copy_bytes(void *to, const void *from, size_t size);
