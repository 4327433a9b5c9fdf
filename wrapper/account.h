/* What became of a call, for `stats`, `why` and the log. */
#ifndef WRAPPER_ACCOUNT_H
#define WRAPPER_ACCOUNT_H

#include "wrapper/driver/step.h"

struct account {
    uint64_t started_ns; /* By the steady clock. */
    enum outcome outcome;
    struct refusal refusal; /* Of a bypass. */
    const char *why;        /* Of a miss, or a remark on a hit. May be NULL. */
    struct entry_id entry;
    uint64_t compiler_us; /* What a hit's result once took to make. */
    int wait_status;
    bool settled; /* The caller has its result; only our own records remain. */
};

/* Never fails, and prints nothing. */
void account_for(const struct step *step, const struct account *account);

const char *outcome_name(enum outcome outcome);

#endif
