/* Records what became of a call: in the journal, for `stats` and `why`, and in the log if one is
 * set. The stages fill in this structure as they go. */
#pragma once

#include "wrapper/result/restore.h"

struct call_record {
    enum outcome outcome;
    struct bypass bypass;              /* Of a bypass. */
    const char *why;                   /* Of a miss, or a remark on a hit. May be NULL. */
    struct cause cause;                /* Of a miss. */
    const struct recording *recording; /* Of an observed run, or NULL. */
    const struct hit *hit;             /* What a hit or a worker restored. */
    struct entry_id entry;
    uint64_t compiler_us; /* What a hit's result once took to make. */
    int wait_status;
    uint64_t peak_memory;
    uint64_t waited_us;  /* For memory. */
    unsigned restarts;   /* By the governor. */
    const char *culprit; /* The file whose change caused the miss, or NULL. */
    const char *trouble; /* With the remote or the agent, or NULL. */
    enum trouble_kind trouble_kind;
    const char *why_local;         /* With remote execution on, or NULL. */
    bool is_remote;                /* The hit came from there, or the miss was run there. */
    bool is_verified, is_mismatch; /* Of a hit under `cache = verify`. */
    struct stage_totals stages;
    struct strvec rules;  /* The names of those that fired. */
    const char *fallback; /* What was done about a failure, or NULL. */
};

/* Never fails, and prints nothing. `started_ns` is by the steady clock. */
void call_record_write(const struct step *step, const struct call_record *call,
                       uint64_t started_ns);

/* The same for a stage, which is counted apart and is not logged. */
void call_record_write_stage(const struct step *step, const struct call_record *call,
                             uint64_t started_ns);

const char *outcome_name(enum outcome outcome);
