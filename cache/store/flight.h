/* Lets identical steps that start together run once, and so for the hashing of a large file.
 *
 * The leader holds a record lock on a slot of a file, and beats there while its
 * compiler makes progress. Followers wait for the lock. If the leader dies the lock is free at
 * once; if it stops beating they move on to the next slot, where one of them leads. */
#ifndef CACHE_STORE_FLIGHT_H
#define CACHE_STORE_FLIGHT_H

#include "cache/store/folder.h"

enum { FLIGHT_BEAT_MS = 200 };

/* A process may be in one of each. Each has its own file, since closing a descriptor drops all of a
 * process's locks on that file. */
enum flight_kind { FLIGHT_STEP, FLIGHT_HASHING };

struct flight {
    int fd; /* -1 unless leading. */
    uint64_t name, offset, beats;
};

/* Returns true if another process ran the step meanwhile, so that a second look may hit.
 * Otherwise the caller leads, unless there is no way to; either way it should run the step. */
bool flight_join(struct flight *flight, const struct folder *folder, enum flight_kind kind,
                 uint64_t name);
void flight_beat(struct flight *flight);
/* `finished` is false if the step was cut short, so that one follower should take over. */
void flight_leave(struct flight *flight, bool finished);

#endif
