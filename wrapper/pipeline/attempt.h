/* An attempt is one try at a call, with one compiler and one command line. Most calls have only
 * one. This is the state that its stages (stages.h) share.
 *
 * What a successful attempt prints goes out at once. What a failed one prints is held in `capture`,
 * since a fallback may yet succeed. */
#pragma once

#include "wrapper/governor/governor.h"
#include "wrapper/mend/mend.h"
#include "wrapper/mend/naming.h"
#include "wrapper/observe/interface/observer.h"
#include "wrapper/pipeline/call_record.h"
#include "wrapper/remedy/remedy.h"
#include "wrapper/remote_exec/remote_exec.h"
#include "wrapper/result/lookup.h"

/* What the attempts at one call share. */
struct call {
    struct step step; /* With its arena, settings, store, cwd and compiler. It has no key. */
    const char *self; /* This program's path, or NULL. */
    struct strvec arguments;
    struct rules rules;    /* The user's. */
    struct remote *remote; /* NULL if none is set. */
    uint64_t started_ns;
    bool has_streams;     /* stdin, stdout and stderr were all open. */
    struct remedy remedy; /* For each new attempt: see remedies.h. */

    bool settled;    /* The caller has its result, and only our own records remain. */
    int wait_status; /* Once settled. */
};

/* How an attempt departs from the call. All zero for the first. */
struct fallback_choice {
    const struct compiler *compiler;
    const char *target; /* For that compiler, if it is not its own. */
    const char *host;   /* For nvcc: another host compiler. */
    const struct rule *rule;
    bool keeps_paths; /* As if `relocate` were off. */
};

/* How far an attempt has got. */
enum attempt_state {
    MENDED,
    OBSERVER_CHOSEN, /* The first, or another because that one does not work here. */
    KEYED,
    FOUND_HERE, /* In `hit`. */
    MISSED_HERE,
    FOUND_REMOTELY, /* In `hit` and `remote_result`. */
    MISSED,
    WAITED_FOR_TWIN, /* An identical step has just run, so its result may be stored by now. */
    ADMITTED,
    WORKER_RAN, /* Its result is in `remote_exec`. */
    WORKER_FAILED,
    TO_RUN_HERE,
    RAN_HERE, /* As `report` says. */
    TO_VERIFY,
    TO_RUN_AGAIN, /* The results differ, perhaps because the compiler's is random. */
    UNCACHED,     /* The compiler is to run bare. */
    FINISHED,     /* With success or not: see `record.wait_status`. */
};

struct attempt {
    struct call *call;
    struct fallback_choice choice;
    struct step step;
    struct command typed; /* Before it was mended. */
    struct mending mending;
    struct call_record record;
    struct capture capture;

    enum naming naming;
    struct step at_real_names;      /* Unless the naming is real: the step as it would be then. */
    struct attempt *at_fixed_names; /* A copy of this, while it is looked up at real names. */
    bool has_tried_real_names;
    bool has_failed; /* At fixed names, and so is likely to fail at real ones. */

    const struct observer *observer;
    struct observed_run observed;
    struct lookup *lookup;
    struct hit hit;
    struct result remote_result;
    struct result
        basis; /* The facts and constraints of the latest result that it made or fetched. */
    struct verification *verification; /* The hit that is being checked, or NULL. */
    struct bypass unstorable;          /* Why the local cache will not take its result, if so. */
    bool skips_upload;

    struct single_flight flight;
    struct admission admission;
    struct remote_exec *remote_exec;
    struct race *race; /* NULL unless a worker is running the step too. */
    struct report report;
    const struct recording *recording; /* Of an observed run, or NULL. */
    bool interrupted;
    bool had_side_effect; /* Its run may have done something that must not be done twice. */
    bool took_input;      /* Its run may have read something that another run would not find. */
};

/* Parses and mends. Runs nothing but a probe of the compiler. */
struct attempt *attempt_new(struct call *call, struct fallback_choice choice, bool pretend);
/* Works out the key and chooses the observer; or returns UNCACHED. */
enum attempt_state attempt_make_key(struct attempt *attempt);

/* Notes why it cannot be cached. Returns UNCACHED. */
enum attempt_state attempt_bypass(struct attempt *attempt, struct bypass bypass);
/* Returns whether the local cache took it. */
bool attempt_save(struct attempt *attempt, struct result *result);
/* Restores `hit`. If it came from another machine, `from` is its result, which is saved here too.
 * Returns FINISHED; UNCACHED if its text cannot be written; or else `otherwise`. */
enum attempt_state attempt_restore(struct attempt *attempt, struct result *from,
                                   enum attempt_state otherwise);

/* What messages call it: its source, or its output. */
const char *attempt_subject(const struct attempt *attempt);
/* The start of what it printed to stderr. */
struct bytes attempt_diagnostics(const struct attempt *attempt);
/* Whether running it again would find the same input, and repeat no side effect. */
bool attempt_is_repeatable(const struct attempt *attempt);
/* For the next attempt, since a source on stdin has been read already. */
void attempt_rewind_stdin(const struct attempt *attempt);
/* By any of the signs in probe.h. */
bool attempt_is_probe(const struct attempt *attempt);

/* Replaces this process with the compiler. If that fails, says why and returns the exit code. */
int become_compiler(const struct step *step, struct strvec arguments);

static inline uint64_t attempt_setting(const struct attempt *attempt, enum setting_id id) {
    return attempt->step.settings->of[id].number;
}

static inline bool attempt_verifies(const struct attempt *attempt) {
    return attempt_setting(attempt, SETTING_CACHE) == CACHE_VERIFY;
}

static inline bool attempt_has_workers(const struct attempt *attempt) {
    return attempt->call->remote && attempt_setting(attempt, SETTING_REMOTE_EXEC);
}

static inline int exit_status(int code) {
    return code << 8;
}
