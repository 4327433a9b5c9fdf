/* Works out which variables and hidden inputs (the clock, the host) may have reached the scripts
 * and unknown programs of a traced step.
 *
 * For a shell or an interpreter, the text that it reads is searched. For any other program, its
 * system calls count, and so do the variables that are named in it, in its arguments or in a file
 * that it reads. */
#pragma once

#include "cache/store/memo.h"
#include "wrapper/observe/seccomp/interpreters.h"
#include "wrapper/observe/seccomp/zig.h"
#include "wrapper/process/fixed_names.h"

enum process_role {
    RUNS_KNOWN, /* No hidden input reaches its results. */
    RUNS_SHELL,
    RUNS_ENV, /* It prints every variable, unless it runs another program. */
    RUNS_OTHER,
};

struct process {
    enum process_role role;
    unsigned starting_calls; /* The hidden inputs that its C library has yet to ask for. */
    /* These are for RUNS_OTHER. */
    const struct tool *tool;   /* Or NULL. */
    struct interpreter *reads; /* What it is an interpreter of, or NULL. */
    bool is_zig;               /* It uses files as a known compiler does, and also a cache. */
    bool is_starting;          /* An interpreter that has yet to find its script. */
    const char *script;        /* Which an interpreter was given, or NULL. */
};

/* Start with unknowns_start. */
struct unknowns {
    struct arena *arena;
    struct memo *memo;
    const struct fixed_names *fixed; /* Those that its arguments may have, or NULL. */
    struct table processes;          /* By pid. */
    struct table programs;           /* By node: how a process that runs it starts out. */
    struct mentions mentions;
    struct interpreter interpreters[LANGUAGE_COUNT];
    struct zig zig;
    int listers;        /* How many times `env` has started, and not gone on to another program. */
    int unused_names;   /* How many times mktemp has started, and made no file. */
    bool ran_compiled;  /* Some unknown program was no shell, interpreter or listed tool. */
    const char *litter; /* How the paths of a front end's temporary files start, or NULL. */
};

void unknowns_start(struct unknowns *unknowns, struct arena *arena, struct memo *memo);

/* One that has not been seen is taken for a fork or a thread of whatever runs the same program. */
struct process *unknowns_process(struct unknowns *unknowns, pid_t pid);
bool unknowns_have(const struct unknowns *unknowns, pid_t pid);
void unknowns_forget(struct unknowns *unknowns, pid_t pid);

/* The process has become another program, which has yet to run. */
void unknowns_note_exec(struct unknowns *unknowns, pid_t pid, bool is_known);
/* The process is about to use `path`. Returns whether that is all there is to do for the call. */
bool unknowns_take_event(struct unknowns *unknowns, struct recorder *recorder,
                         const struct event *event, const char *path);
/* The process asks the system for something. `may_be_libc`: in the way that the C library does
 * once in every program, for the size of the stack and for the key of its heap; or that Rust's
 * does, for its thread. */
void unknowns_note_call(struct unknowns *unknowns, pid_t pid, enum hidden_input hidden,
                        bool may_be_libc);

/* When the step is over. Returns its mentions, encoded. */
struct bytes unknowns_finish(struct unknowns *unknowns, struct recording *recording);
