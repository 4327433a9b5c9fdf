/* Chooses what to try when a step fails in a way that wrapper/remedy knows. It runs nothing itself.
 *
 * A remedy is set in the call, and so applies to every attempt that is made from then on. It
 * changes the command, and with it the key: no one gets the result who has not chosen the same
 * remedy. */
#pragma once

#include "wrapper/pipeline/attempt.h"

/* Start with `first` and `latest` set to the attempt that failed, and the rest zero. */
struct rounds {
    struct attempt *first, *latest;
    struct errors first_errors, latest_errors; /* As remedies_next has read them. */
    int count;
    const char *refusal; /* A note on why a remedy was not used, or NULL. */
};

/* An attempt to try, whose outcome is then to be put in `latest`; or NULL if they are over. */
struct attempt *remedies_next(struct rounds *rounds);
/* Returns the attempt that has the call's result. If a remedy worked, the user is told. */
struct attempt *remedies_end(struct rounds *rounds);
/* If that was `first`: what to say after its error, or NULL. */
const char *remedies_note(const struct rounds *rounds);

/* If `first` has failed before, an attempt with the remedy that worked then; or NULL. */
struct attempt *remedies_recall(struct attempt *first);
/* Once that has been tried: whether it ends the call. If it worked, the user is told. */
bool remedies_accept_recalled(const struct attempt *first, struct attempt *recalled);
