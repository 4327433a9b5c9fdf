/* One attempt at a call: a compiler and a command, served from the cache or run and stored.
 *
 * What a successful attempt prints goes out at once. What a failed one prints is held until
 * attempt_show, since another attempt may yet succeed. */
#ifndef WRAPPER_PIPELINE_ATTEMPT_H
#define WRAPPER_PIPELINE_ATTEMPT_H

#include "wrapper/governor/governor.h"
#include "wrapper/mend/mend.h"
#include "wrapper/observe/compiler/compiler_observer.h"
#include "wrapper/pipeline/call_record.h"
#include "wrapper/remote_cache/remote.h"

/* What the attempts at one call share. */
struct call {
    struct step step; /* With its arena, settings, store, cwd and compiler. Never planned. */
    const char *self; /* This program's path, or NULL. */
    struct strvec arguments;
    struct rules rules;    /* The user's. */
    struct remote *remote; /* NULL if none is set. */
    uint64_t started_ns;
    bool has_streams; /* stdin, stdout and stderr were all open. */

    bool settled;    /* The caller has its result, and only our own records remain. */
    int wait_status; /* Once settled. */
};

/* How an attempt departs from the call. All zero for the first. */
struct fallback_choice {
    const struct compiler *compiler;
    const char *target; /* For that compiler, if it is not its own. */
    const char *host;   /* For nvcc: another host compiler. */
    const struct rule *rule;
};

struct attempt {
    struct call *call;
    struct fallback_choice fallback_choice;
    struct step step;
    struct command typed; /* Before it was mended. */
    struct mending mending;
    struct call_record call_record;
    struct capture capture;
    struct share share;
    enum { USE_SECCOMP, USE_COMPILER, USE_INQUIRY, USE_NONE } observer;
    struct compiler_observer compiler_observer;
    const struct recording *recording; /* Of an observed run, or NULL. */
    struct lookup *lookup;
    struct verification *verification; /* The hit that is being checked, or NULL. */
    struct bypass unstorable;          /* Why the local cache will not take its result, if so. */
    struct remote_race *remote_race;   /* While it races a worker. */
    bool interrupted;
    bool had_side_effect; /* Its run may have done something that a working build must not do twice.
                           */
    bool took_input;      /* Its run may have read something that another run would not find. */
};

/* Parses and mends. Runs nothing but a probe of the compiler. */
struct attempt *attempt_new(struct call *call, struct fallback_choice fallback_choice,
                            bool pretend);
/* Works out the key, or finds that the attempt cannot be cached. */
void attempt_plan(struct attempt *attempt);
/* Returns whether it was served from the cache. */
bool attempt_look_up(struct attempt *attempt);
/* Whatever goes wrong on the way, the compiler is run as if ccshim were not there. Returns false,
 * having run nothing, if the observer has changed and the attempt must be looked up again. */
bool attempt_run(struct attempt *attempt);

struct bytes attempt_diagnostics(const struct attempt *attempt);
/* Whether running it again would find the same input, and repeat no side effect. */
bool attempt_is_repeatable(const struct attempt *attempt);
void attempt_show(struct attempt *attempt);

/* For run_here.c and run_anywhere.c. */

/* Always returns false. */
bool attempt_bypass(struct attempt *attempt, struct bypass bypass);
/* Returns whether the local cache took it. */
bool attempt_store(struct attempt *attempt, struct result *result);
/* Delivers and stores a result from another machine, whose terms and facts hold here. */
bool attempt_serve(struct attempt *attempt, struct result *result);

static inline uint64_t attempt_setting(const struct attempt *attempt, enum setting_id id) {
    return attempt->step.settings->of[id].number;
}

static inline int exit_status(int code) {
    return code << 8;
}

#endif
