/* Follows Python, Perl and awk through a traced step: which of the files that they read are the
 * script's code, and which of their calls are only the interpreter's own business.
 *
 * A call for a hidden input counts only if the code has a way to use the answer (scripts.h). */
#pragma once

#include "cache/trace/recorder.h"
#include "wrapper/mentions/scripts.h"

#include <sys/types.h>

struct event;
struct process;

enum script_language { LANGUAGE_PYTHON, LANGUAGE_PERL, LANGUAGE_AWK, LANGUAGE_COUNT };

/* All the runs of one language's interpreters in a step. */
struct interpreter {
    enum script_language language;
    struct script script;
    unsigned calls;          /* The hidden inputs that they have asked for. */
    bool has_random_seed;    /* One of them orders its sets or hashes by chance. */
    int starting;            /* How many have yet to find their script. */
    struct strvec libraries; /* The folders of Python's own modules. */
    struct strvec files;     /* The code and the data that they have read. */
    struct table searched;   /* By node. */
};

/* LANGUAGE_COUNT if a program of that name is no interpreter. */
enum script_language interpreter_language(const char *name);

void interpreter_start(struct process *process, pid_t pid, struct strvec argv);
void interpreter_note_call(struct process *process, enum hidden_input hidden);
/* As unknowns_take_event. */
bool interpreter_take_event(struct process *process, struct recorder *recorder,
                            const struct event *event, const char *path);
/* Adds what the code could use to its mentions. */
void interpreter_finish(struct interpreter *interpreter);
