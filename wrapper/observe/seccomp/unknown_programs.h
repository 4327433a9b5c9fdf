/* Works out which hidden inputs (the clock, the host, some variables) may have reached the scripts
 * and unknown programs of a traced step.
 *
 * For a shell, the text that it reads is searched. For any other program, its system calls count,
 * and so do the variables that are named in it, in its arguments or in a file that it reads. */
#pragma once

#include "cache/store/memo.h"
#include "cache/util/strvec.h"
#include "cache/util/table.h"
#include "wrapper/compiler/hidden_inputs.h"

#include <sys/types.h>

enum process_role {
    RUNS_KNOWN, /* No hidden input reaches its results. */
    RUNS_SHELL,
    RUNS_ENV, /* It prints every variable, unless it runs another program. */
    RUNS_OTHER,
};

struct process {
    enum process_role role;
    unsigned starting_calls; /* The hidden inputs that its C library has yet to ask for. */
};

/* Start with the first two fields set and the rest zero. */
struct unknowns {
    struct arena *arena;
    struct memo *memo;
    struct table processes; /* By pid. */
    struct table programs;  /* By node: how a process that runs it starts out. */
    unsigned hidden_inputs;
    int listers; /* How many times `env` has started, and not gone on to another program. */
};

/* One that has not been seen is taken for a fork or a thread of whatever runs the same program. */
struct process *unknowns_process(struct unknowns *unknowns, pid_t pid);
bool unknowns_have(const struct unknowns *unknowns, pid_t pid);
void unknowns_forget(struct unknowns *unknowns, pid_t pid);

/* The process has become another program, which has yet to run. */
void unknowns_note_exec(struct unknowns *unknowns, pid_t pid, bool is_known);
void unknowns_note_read(struct unknowns *unknowns, pid_t pid, const char *path);
/* The process asks the system for something. `may_be_libc`: in the way that the C library does
 * once in every program, for the size of the stack and for the key of its heap. */
void unknowns_note_call(struct unknowns *unknowns, pid_t pid, enum hidden_input hidden,
                        bool may_be_libc);

unsigned unknowns_hidden_inputs(const struct unknowns *unknowns);
