/* The list of the steps that are running or waiting, in all of one user's builds, with the memory
 * that each claims.
 *
 * There are two copies: one in a folder of the user's that all builds can reach, and one in the
 * cache's folder, for sandboxes and containers that can reach only that. Two steps see each other
 * if there is a copy that both can write.
 *
 * A copy is the file steps-v2: an array of `struct claim` in the machine's byte order. Each process
 * writes only its own slot, and holds a record lock on it. A slot with no lock counts as empty, so
 * a killed process frees its room at once, in any pid namespace. The whole file is never locked,
 * since a stopped process could keep that lock.
 *
 * A process must open the list only once at a time: closing any descriptor of a file drops all of
 * the process's locks on it. */
#pragma once

#include "cache/store/folder.h"
#include "cache/util/os.h"

/* A claim that has not been renewed for this long belongs to a stopped process. */
enum { RESERVATION_STALE_MS = 5000 };

enum claim_flag {
    CLAIM_RUNNING = 1 << 0,
    CLAIM_ALONE = 1 << 1,
    CLAIM_IDLE = 1 << 2,  /* It has done no work of late. */
    CLAIM_STUCK = 1 << 3, /* Nor for so long that it no longer counts. */
    CLAIM_PAUSED = 1 << 4,
    CLAIM_UNREPEATABLE = 1 << 5, /* It has turned out that it can only be paused, not ended. */
    CLAIM_PIPED = 1 << 6,
    CLAIM_PRESSED = 1 << 7,  /* The system reports memory pressure where it runs. */
    CLAIM_MEASURED = 1 << 8, /* Its limits have been worked out since it started. */
};

enum { POOL_MACHINE = 1, MOST_POOLS = OS_MOST_GROUPS + 1 };

/* What a step's budget allows in one pool: see budget.h. */
struct allowance {
    uint64_t pool;           /* POOL_MACHINE, a higher number for a cgroup, or 0 for none. */
    uint64_t ceiling, limit; /* The most that it ever allows, and what it allows now. */
};

struct claim {
    uint64_t id;                     /* Random. */
    uint64_t arrived_ns, renewed_ms; /* By the steady clock. */
    uint64_t flags;
    uint64_t need, in_use;
    uint64_t expected; /* What it is likely to reach. For a guess, `need` is more cautious. */
    uint64_t started_ns;
    struct allowance allowances[MOST_POOLS]; /* Innermost first. */
};

struct reservations_copy {
    int fd;
    const char *path;
    size_t slot;
};

struct reservations {
    struct arena *arena;
    struct reservations_copy copies[2];
    size_t copy_count;
    struct claim *claims; /* The others', as last read, with room for one more. */
    size_t count, capacity;
};

/* Opens or creates a file in the folder that all of the user's builds can reach, sandboxed or not,
 * and no other user can. Returns -1 if there is no such folder. */
int reservations_open_shared(struct arena *arena, const char *name, const char **path);

/* These three drop each copy that fails them, and fail if none is left. */
bool reservations_open(struct reservations *list, const struct folder *folder);
bool reservations_take_slot(struct reservations *list);
/* Sets the claim's time of renewal. */
bool reservations_write(struct reservations *list, struct claim *claim);

/* Reads the claims of other processes, less the stale and the stuck. */
void reservations_read(struct reservations *list);
/* Whether an ancestor of this process has a slot. */
bool reservations_has_ancestor(const struct reservations *list);
/* Harmless if it is closed already, or all zeros. */
void reservations_close(struct reservations *list);
