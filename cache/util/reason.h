/* Lists every reason why a call may bypass the cache, with the name and the sentence that users
 * see. The journal stores their numbers, so add new ones only at the end. refuse() notes a reason,
 * and keeps the first. */
#pragma once

#include <stdbool.h>

/* clang-format off */
#define REASONS(X) \
    X(NONE, "", "") \
    X(CACHE_OFF, "cache_off", "the cache setting is off") \
    X(NO_FOLDER, "cache_unwritable", "the cache folder cannot be written") \
    X(NETWORK_FOLDER, "cache_on_network", "the cache is on a network file system; set dir to a local folder") \
    X(STORE_LOCKED, "cache_locked", "another process holds the cache's lock") \
    X(STORE_FULL, "cache_full", "the cache's disk is full") \
    X(STORE_DAMAGED, "cache_damaged", "the cache was damaged; a writer starts it afresh") \
    X(STORE_NEWER, "cache_newer", "the cache was written by a newer ccshim") \
    X(STORE_FAILED, "cache_error", "the cache could not be opened or written") \
    X(TOO_LARGE, "too_large", "the step is too large to cache") \
    X(NO_OBSERVER, "observer_unavailable", "the seccomp observer cannot start here") \
    X(NOT_PLAIN, "not_a_plain_compile", "without seccomp, what the step depends on cannot be worked out") \
    X(NO_COMPILER, "compiler_not_run", "the compiler could not be run") \
    X(NO_RESOURCES, "no_resources", "there was not enough memory, or too few processes or descriptors, to observe the step") \
    X(DESCRIPTOR, "uses_descriptor", "the step uses one of the caller's descriptors") \
    X(STDIN, "reads_stdin", "the step reads standard input") \
    X(CLOCK, "reads_clock", "the step reads the clock, as __TIME__, __DATE__ and __TIMESTAMP__ do") \
    X(SPECIAL_FILE, "special_file", "the step opens a device, a pipe or a file of the kernel's") \
    X(SOCKET, "uses_socket", "the step uses a socket") \
    X(SYSTEM_CALL, "unmodelled_call", "the step makes a system call that cannot be replayed") \
    X(FOREIGN_ABI, "foreign_abi", "the step runs a program of another system-call ABI") \
    X(UNREADABLE, "unreadable", "something that the step used could not be read") \
    X(SETUID, "setuid_program", "the step runs a program that gains privileges") \
    X(OTHER_CACHE, "other_cache", "the step uses another compiler cache") \
    X(SURVIVOR, "surviving_child", "a process outlived the compiler") \
    X(INPUT_CHANGED, "input_changed", "an input changed while the step ran") \
    X(ODD_OUTPUT, "unusual_output", "an output is not a plain file") \
    X(INTERRUPTED, "interrupted", "the step was interrupted") \
    X(CRASH, "crash", "the compiler crashed, was killed or ran short of memory or disk") \
    X(FAILURE, "unusual_failure", "the step failed in a way that may not repeat") \
    X(UNDELIVERED, "output_unwritable", "the step's output could not be written") \
    X(ARGUMENTS, "too_many_arguments", "the command has over a million arguments") \
    X(RESPONSE_FILES, "response_file_limit", "the response files are beyond a limit") \
    X(FACTS, "too_many_facts", "the step uses over a million paths") \
    X(OUTPUT_SIZE, "output_too_large", "the step writes over 8 GiB") \
    X(SHARED_FILE, "shared_file", "the step appends to a file that was there already, or another job wrote one of its files") \
    X(CHANCE, "reads_chance", "a script or an unknown program reads something that differs on every run")
/* clang-format on */

enum reason {
#define AS_ENUMERATOR(id, name, text) REASON_##id,
    REASONS(AS_ENUMERATOR)
#undef AS_ENUMERATOR
        REASON_COUNT
};

/* Why a step is not cached. The first reason that is given stands; later ones are ignored. */
struct bypass {
    enum reason reason;
    const char *subject; /* The path, flag or error at fault, or NULL. */
};

/* Always returns false, so that a function can fail with `return refuse(...)`. */
bool refuse(struct bypass *bypass, enum reason reason, const char *subject);

/* The counter's name in `stats` and `log`. */
const char *reason_name(enum reason reason);
const char *reason_text(enum reason reason);
