/* When several processes start the same work at once, lets one do it while the others wait and then
 * use its result. The work is a step, or the hashing of a large file.
 *
 * The one that does it, the leader, holds a record lock on a slot of a file. It must call
 * single_flight_heartbeat while it makes progress. If it dies, the lock is free at once. If its
 * heartbeat stops, the followers move on to another slot, where one of them becomes the leader. */
#pragma once

#include "cache/store/folder.h"

enum { SINGLE_FLIGHT_HEARTBEAT_MS = 200 };

/* A process may be in one of each. Each has its own file, since closing a descriptor drops all of a
 * process's locks on that file. */
enum single_flight_kind { SINGLE_FLIGHT_STEP, SINGLE_FLIGHT_HASHING };

struct single_flight {
    int fd; /* -1 unless leading. */
    uint64_t name, offset, heartbeats;
};

/* Returns true if another process ran the step meanwhile, so that a second look may hit.
 * Otherwise the caller leads, unless there is no way to; either way it should run the step. */
bool single_flight_join(struct single_flight *single_flight, const struct folder *folder,
                        enum single_flight_kind kind, uint64_t name);
void single_flight_heartbeat(struct single_flight *single_flight);
/* `finished` is false if the step was cut short, so that one follower should take over. */
void single_flight_leave(struct single_flight *single_flight, bool finished);
