/* Tells why a compiler failed, from its exit status and its messages. That decides whether the
 * failure is cached, retried, or handed to another compiler.
 *
 * No single sign is enough: gcc exits with 1 when it crashes, and `#error internal compiler error`
 * is an ordinary error. */
#pragma once

#include "cache/util/strvec.h"

enum failure {
    FAILURE_NONE,
    FAILURE_ORDINARY, /* The compiler rejected its input, and would again. */
    FAILURE_CRASH,
    FAILURE_STARVED,    /* Killed, or short of memory. */
    FAILURE_OBSTRUCTED, /* Told to stop, or short of disk or another resource. */
    FAILURE_UNCLEAR,
};

/* `diagnostics` is what the step printed to stderr. */
enum failure failure_of(struct arena *arena, int wait_status, struct bytes diagnostics);

/* Whether limits, a full disk or an unusable temporary folder could have caused a failure that
 * reads like an ordinary one. */
bool failure_may_be_circumstantial(void);
/* Whether a compiler might fail for being told to write one more file by write_temporary's name. */
bool failure_may_come_of_temporary_file(void);

/* The lines of some diagnostics, without their colours and links. */
struct strvec diagnostic_lines(struct arena *arena, struct bytes diagnostics);
