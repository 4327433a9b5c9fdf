#include "cache/store/single_flight.h"

#include "cache/util/clock.h"
#include "cache/util/digest.h"
#include "cache/util/files.h"
#include "cache/util/wait.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { SLOTS = 512, TAKEOVERS = 8, STALE_MS = 1500, LONGEST_PAUSE_US = 20000 };

/* Two steps may share a slot, which at worst makes followers give up early. Locks are taken far
 * beyond the end of the file, where each step has a byte to itself. */
struct slot {
    uint64_t name;
    uint64_t heartbeats; /* 0 once finished. */
};

static off_t slot_position(const struct single_flight *single_flight) {
    return (off_t)(single_flight->offset % SLOTS * sizeof(struct slot));
}

static struct slot read_slot(const struct single_flight *single_flight) {
    struct slot slot = {0};
    return pread(single_flight->fd, &slot, sizeof slot, slot_position(single_flight)) > 0
               ? slot
               : (struct slot){0};
}

static void write_slot(struct single_flight *single_flight, uint64_t heartbeats) {
    struct slot slot = {single_flight->name, heartbeats};
    if (single_flight->fd >= 0 &&
        pwrite(single_flight->fd, &slot, sizeof slot, slot_position(single_flight)) < 0)
        close_fd(&single_flight->fd);
}

enum turn { LEADING, LEADER_LEFT, LEADER_STALE, NO_LOCKS };

static enum turn wait_for_lock(struct single_flight *single_flight, struct wait_timer *wait,
                               const char *awaited) {
    struct flock lock = {.l_type = F_WRLCK, .l_start = (off_t)single_flight->offset, .l_len = 1};
    uint64_t last_heartbeat = 0, changed_at = clock_steady_ms(), pause = 500;
    enum turn result = LEADING;
    for (; fcntl(single_flight->fd, F_SETLK, &lock) != 0; result = LEADER_LEFT) {
        if (errno != EAGAIN && errno != EACCES)
            return NO_LOCKS;
        struct slot slot = read_slot(single_flight);
        if (slot.name == single_flight->name && slot.heartbeats != last_heartbeat) {
            last_heartbeat = slot.heartbeats;
            changed_at = clock_steady_ms();
        } else if (clock_steady_ms() - changed_at > STALE_MS) {
            return LEADER_STALE;
        }
        if (wait_turns_long(wait))
            wait_explain(awaited);
        clock_sleep_us(pause);
        pause = pause < LONGEST_PAUSE_US ? pause + pause / 4 : pause;
    }
    return result;
}

bool single_flight_join(struct single_flight *single_flight, const struct folder *folder,
                        enum single_flight_kind kind, uint64_t name) {
    const char *file = kind == SINGLE_FLIGHT_STEP ? "flights" : "hashings";
    const char *awaited = kind == SINGLE_FLIGHT_STEP
                              ? "an identical step that is already running, to share its result"
                              : "another call that is hashing the same large file";
    struct wait_timer wait = wait_begin();
    *single_flight =
        (struct single_flight){.fd = folder_open(folder, file, O_RDWR | O_CREAT), .name = name};
    for (uint64_t takeover = 0; single_flight->fd >= 0 && takeover < TAKEOVERS; takeover++) {
        single_flight->offset = hash_of(&name, sizeof name, takeover) >> 2;
        enum turn result = wait_for_lock(single_flight, &wait, awaited);
        if (result == LEADER_STALE)
            continue;
        if (result == NO_LOCKS)
            break;
        struct slot slot = read_slot(single_flight);
        bool finished = slot.name == name ? !slot.heartbeats : result == LEADER_LEFT;
        /* If the result was not stored, followers should not queue up to run it one by one. */
        if (finished && result == LEADER_LEFT)
            close_fd(&single_flight->fd);
        single_flight->heartbeats = clock_steady_ns();
        single_flight_heartbeat(single_flight);
        return finished;
    }
    close_fd(&single_flight->fd);
    return false;
}

void single_flight_heartbeat(struct single_flight *single_flight) {
    write_slot(single_flight, ++single_flight->heartbeats);
}

void single_flight_leave(struct single_flight *single_flight, bool finished) {
    if (finished)
        write_slot(single_flight, 0);
    close_fd(&single_flight->fd);
}
