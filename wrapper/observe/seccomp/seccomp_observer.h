/* The observer for Linux: it stops the step at each system call that takes a path.
 *
 * Known compilers run under a seccomp listener (listener.h), which is fast. Scripts and unknown
 * programs run under ptrace (tracer.h). If a step under the listener turns out to need the tracer,
 * it is stopped before its first side effect and started again. policy.h says what each call means.
 */
#pragma once

#include "wrapper/observe/interface/observer.h"

extern const struct observer seccomp_observer;
