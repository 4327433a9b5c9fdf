/* Decides what each system call of a step means: a fact or an effect to record, something to
 * ignore, or a reason not to cache the step. It gets the calls as events from syscalls.h, and does
 * not stop processes itself. */
#pragma once

#include "cache/util/table.h"
#include "wrapper/compiler/program.h"
#include "wrapper/observe/interface/redirect.h"
#include "wrapper/observe/seccomp/lto_jobs.h"
#include "wrapper/observe/seccomp/preload.h"
#include "wrapper/observe/seccomp/shared_files.h"
#include "wrapper/observe/seccomp/unknown_programs.h"
#include "wrapper/process/fixed_names.h"
#include "wrapper/process/process.h"
#include "wrapper/process/report.h"

enum action {
    ACTION_ASK,  /* `flags` are an enum ask. */
    ACTION_OPEN, /* `flags` are open's. */
    ACTION_EXEC,
    ACTION_REMOVE,
    ACTION_RENAME,
    ACTION_MKDIR,
    ACTION_CHANGE,
    ACTION_CHDIR,
    ACTION_CONNECT,
    ACTION_READ_STDIN,
};

struct place {
    int directory; /* The caller's descriptor, or AT_FDCWD. */
    const char *path;
};

struct event {
    pid_t pid;
    enum action action;
    struct place at, to; /* `to` is for ACTION_RENAME. */
    unsigned flags;
    bool was_absent;   /* The call has been made already, and found nothing. */
    bool was_unlisted; /* And one of the recorder's lists told it so. */
};

struct policy {
    struct arena *arena;
    struct memo *memo;
    const char *cwd;
    const char *output;  /* A linker opens this only to replace it. May be NULL. */
    bool is_traced;      /* Otherwise it is under the listener. */
    bool gives_up;       /* No call goes on once the step is uncacheable. */
    bool is_parallel;    /* It has been given the handover's `parallel_flag`. */
    bool is_repeat;      /* It has run with that flag already. */
    bool stdin_is_keyed; /* Otherwise reading it makes the step uncacheable. */

    struct redirect redirect;
    const struct fixed_names *fixed; /* Or NULL. The next two are needed only with it. */
    bool fixed_only;                 /* As in struct observed_run. */
    struct strvec argv;

    bool took_redirect; /* A path of the call just reported did. */
    struct preload preload;
    struct recorder *recorder;
    struct bypass bypass;
    struct observations observations;
    struct table kinds;                                       /* By pid. */
    const char *time_zone, *time_zone_folder, *ccache_folder; /* From the environment, or NULL. */
    const char *jobserver;                                    /* Its named pipe, or NULL. */
    struct table scratch_stems; /* Of the known programs' temporary files: each path up to a dot. */
    bool changed_directory;

    /* These are only for a step that is traced. */
    bool must_release; /* The call just reported needs the step to go on unobserved. */
    struct unknowns unknowns;
    struct shared_files shared;
    struct lto_jobs lto_jobs;
    struct table temporaries; /* The paths that it made with O_EXCL in the temporary folder. */
    struct inherited *inherited;
    size_t inherited_count;

    /* These are only for a step at fixed names. */
    struct table fixed_calls;   /* By pid: see fixed_calls.h. */
    struct table files_outside; /* The real paths of those that it reached from inside a folder. */
};

/* Call with the first group of fields set and the rest zero. */
void policy_start(struct policy *policy);
void policy_event(struct policy *policy, const struct event *event);
/* For a call that cannot be modelled. `disturbed`: nor will it work as it should while observed. */
void policy_refuse(struct policy *policy, enum reason reason, const char *subject, bool disturbed);
/* For a call that cannot be modelled, and that must not be made twice. */
void policy_refuse_side_effect(struct policy *policy, enum reason reason, const char *subject);

/* Whether nothing that the process does matters, except the programs that it starts. */
bool policy_ignores(const struct policy *policy, pid_t pid);

enum descriptor_use { USE_TO_READ, USE_TO_WRITE, USE_TO_REDIRECT };

/* These two are for what only the tracer sees: a use of a descriptor, and an exec that worked. */
void policy_descriptor(struct policy *policy, pid_t pid, int fd, enum descriptor_use use);
void policy_exec(struct policy *policy, pid_t pid);

/* For a step that has ended by itself. There is no recording if `bypass` is set. */
void policy_finish(struct policy *policy, bool succeeded, struct recording *recording);
/* Removes the files that a step that was cut short had begun to write. */
void policy_undo(struct policy *policy);
