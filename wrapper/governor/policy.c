#include "wrapper/governor/policy.h"

#include <stdlib.h>
#include <sys/param.h>

/* More than any machine has, and small enough to add up. */
static uint64_t bounded(uint64_t bytes) {
    return MIN(bytes, 1ULL << 50);
}

#define FOR_ALLOWANCES(each, claim)                                                                \
    for (const struct allowance *(each) = (claim)->allowances;                                     \
         (each) < (claim)->allowances + MOST_POOLS && (each)->pool; (each)++)

static const struct allowance *allowance_in(const struct claim *claim, uint64_t pool) {
    FOR_ALLOWANCES (allowance, claim)
        if (allowance->pool == pool)
            return allowance;
    return NULL;
}

bool policy_counts(const struct claim *claim, const struct allowance *allowance) {
    const struct allowance *its = allowance_in(claim, allowance->pool);
    return its && its->ceiling <= allowance->ceiling;
}

static bool runs_under(const struct claim *claim, const struct allowance *allowance) {
    return (claim->flags & CLAIM_RUNNING) && policy_counts(claim, allowance);
}

/* The next larger budget in the same pool, as the latest claim with all of `flags` has it; or NULL.
 */
static const struct allowance *next_larger(const struct claim *claims, size_t count,
                                           const struct allowance *than, uint64_t flags) {
    const struct allowance *next = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct allowance *its = allowance_in(&claims[i], than->pool);
        if (its && (claims[i].flags & flags) == flags && its->ceiling > than->ceiling &&
            (!next || its->ceiling <= next->ceiling))
            next = its;
    }
    return next;
}

/* Steps that are counted together against one budget. */
struct load {
    size_t count;
    uint64_t bytes;
    bool has_exclusive;
};

/* A step in a container has only the container to itself when it runs alone. */
static struct load with(struct load load, const struct claim *claim, uint64_t bytes,
                        const struct allowance *allowance) {
    bool is_exclusive = (claim->flags & CLAIM_ALONE) &&
                        claim->allowances->pool == allowance->pool &&
                        claim->allowances->ceiling == allowance->ceiling;
    return (struct load){load.count + 1, load.bytes + bounded(bytes),
                         load.has_exclusive || is_exclusive};
}

static bool fits(struct load load, const struct allowance *allowance) {
    return load.count == 1 || (!load.has_exclusive && load.bytes <= allowance->limit);
}

static int compare(uint64_t a_time, uint64_t b_time, const struct claim *a, const struct claim *b) {
    return a_time != b_time ? (a_time < b_time ? -1 : 1) : (a->id > b->id) - (a->id < b->id);
}

static int by_arrival(const void *first, const void *second) {
    const struct claim *a = first, *b = second;
    return compare(a->arrived_ns, b->arrived_ns, a, b);
}

static int by_start(const void *first, const void *second) {
    const struct claim *a = first, *b = second;
    return compare(a->started_ns, b->started_ns, a, b);
}

/* An idle step may be waiting for one that is yet to start, so it counts as the earliest: no step
 * is due while it is in the way. */
static bool budget_admits(const struct claim *claims, size_t count, const struct claim *own,
                          const struct allowance *allowance, bool is_optimistic) {
    const struct claim *end = claims + count;
    struct load all = {0}, earlier = {0};
    for (const struct claim *claim = claims; claim < end; claim++) {
        if (claim->id == own->id || !runs_under(claim, allowance))
            continue;
        if ((claim->flags & (CLAIM_PRESSED | CLAIM_IDLE)) == CLAIM_PRESSED &&
            claim->allowances->pool == own->allowances->pool)
            return false;
        all = with(all, claim, is_optimistic ? claim->expected : claim->need, allowance);
        if (claim->flags & CLAIM_IDLE)
            earlier = with(earlier, claim, claim->need, allowance);
    }
    for (const struct claim *claim = claims; claim < end && claim->id != own->id; claim++) {
        if (!policy_counts(claim, allowance) || (claim->flags & CLAIM_IDLE))
            continue;
        bool is_due = !(claim->flags & CLAIM_RUNNING) &&
                      fits(with(earlier, claim, claim->need, allowance), allowance);
        if (is_due)
            all = with(all, claim, claim->need, allowance);
        if (is_due || (claim->flags & CLAIM_RUNNING))
            earlier = with(earlier, claim, claim->need, allowance);
    }
    return fits(with(all, own, is_optimistic ? own->expected : own->need, allowance), allowance);
}

bool policy_admits(struct claim *claims, size_t count, const struct claim *own,
                   bool is_optimistic) {
    qsort(claims, count, sizeof *claims, by_arrival);
    FOR_ALLOWANCES (first, own)
        for (const struct allowance *each = first; each; each = next_larger(claims, count, each, 0))
            if (!budget_admits(claims, count, own, each, is_optimistic))
                return false;
    return true;
}

/* The running steps under one budget, as one of them sees them. */
struct group {
    const struct claim *claims, *end, *own;
    const struct allowance *allowance;
    const struct claim *oldest; /* Of those at work. */
    uint64_t in_use;
    size_t count, working, unpaused;
};

#define FOR_MEMBERS(claim, group)                                                                  \
    for (const struct claim *(claim) = (group)->claims; (claim) < (group)->end; (claim)++)         \
        if (runs_under(claim, (group)->allowance))

/* A step is never paused for one that may be waiting for it: an idle one, or the other end of its
 * pipe. */
static bool is_working(const struct group *group, const struct claim *claim) {
    return !(claim->flags & CLAIM_IDLE) &&
           (claim->id == group->own->id || !(claim->flags & group->own->flags & CLAIM_PIPED));
}

static struct group group_of(const struct claim *claims, size_t count, const struct claim *own,
                             const struct allowance *allowance) {
    struct group group = {claims, claims + count, own, .allowance = allowance};
    FOR_MEMBERS (claim, &group) {
        group.in_use += bounded(claim->in_use);
        group.count++;
        group.unpaused += !(claim->flags & CLAIM_PAUSED);
        group.working += is_working(&group, claim);
        if (!group.oldest && is_working(&group, claim))
            group.oldest = claim;
    }
    return group;
}

/* A little short of the limit, since ending a step takes a moment. */
static uint64_t ending_mark(const struct group *group) {
    return group->allowance->limit - group->allowance->limit / 64;
}

/* The oldest is ended only for the sake of paused steps that cannot be, and which then go on. */
static bool must_end(const struct group *group) {
    uint64_t mark = ending_mark(group), kept = 0, stuck = 0;
    if (group->in_use <= mark || (group->own->flags & CLAIM_UNREPEATABLE) || !group->oldest)
        return false;
    FOR_MEMBERS (claim, group) {
        if (claim != group->oldest && !(claim->flags & CLAIM_UNREPEATABLE))
            continue;
        kept += bounded(claim->in_use);
        stuck +=
            claim != group->oldest && (claim->flags & CLAIM_PAUSED) ? bounded(claim->in_use) : 0;
    }
    if (group->oldest->id == group->own->id)
        return stuck > mark / 16 && group->own->in_use <= mark && group->own->in_use + stuck > mark;
    FOR_MEMBERS (claim, group) {
        if (claim == group->oldest || (claim->flags & CLAIM_UNREPEATABLE))
            continue;
        bool is_kept = kept + bounded(claim->in_use) <= mark;
        if (claim->id == group->own->id)
            return !is_kept;
        kept += is_kept ? bounded(claim->in_use) : 0;
    }
    return false;
}

/* Under pressure the figures have proved too hopeful, so the younger half waits in any case. */
static bool must_pause(const struct group *group) {
    uint64_t promised = group->in_use;
    size_t elders = 0;
    bool is_pressed =
        (group->own->flags & CLAIM_PRESSED) && group->allowance == group->own->allowances;
    FOR_MEMBERS (claim, group) {
        if (!is_working(group, claim))
            continue;
        uint64_t growth = bounded(claim->expected - MIN(claim->expected, claim->in_use));
        bool goes_on = claim == group->oldest || (promised + growth <= group->allowance->limit &&
                                                  !(is_pressed && 2 * elders >= group->working));
        if (claim->id == group->own->id)
            return !goes_on;
        promised += goes_on ? growth : 0;
        elders++;
    }
    return false;
}

struct ruling policy_rule(struct claim *claims, size_t count, const struct claim *own) {
    struct ruling ruling = {RUN_ON, UINT64_MAX, false};
    qsort(claims, count, sizeof *claims, by_start);
    FOR_ALLOWANCES (first, own) {
        for (const struct allowance *each = first; each;
             each = next_larger(claims, count, each, CLAIM_MEASURED)) {
            struct group group = group_of(claims, count, own, each);
            enum run_order order = must_end(&group)     ? RUN_LATER
                                   : must_pause(&group) ? RUN_PAUSED
                                                        : RUN_ON;
            uint64_t room = ending_mark(&group) - MIN(ending_mark(&group), group.in_use);
            ruling.order = MAX(ruling.order, order);
            ruling.room_each = MIN(ruling.room_each, room / MAX(group.unpaused, 1));
            ruling.has_company |= group.count > 1;
        }
    }
    return ruling;
}

uint64_t policy_spare(const struct claim *claims, size_t count, const struct claim *own) {
    uint64_t spare = UINT64_MAX;
    FOR_ALLOWANCES (allowance, own) {
        uint64_t claimed = 0;
        for (const struct claim *claim = claims; claim < claims + count; claim++) {
            if (!policy_counts(claim, allowance))
                continue;
            if ((claim->flags & (CLAIM_RUNNING | CLAIM_PAUSED | CLAIM_PRESSED)) != CLAIM_RUNNING)
                return 0;
            claimed += bounded(claim->need);
        }
        spare = MIN(spare, allowance->limit - MIN(allowance->limit, claimed));
    }
    return spare;
}

uint64_t policy_in_use(const struct claim *claims, size_t count,
                       const struct allowance *allowance) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        if (policy_counts(&claims[i], allowance))
            bytes += bounded(claims[i].in_use);
    return bytes;
}

const struct allowance *policy_tightest(const struct claim *claim) {
    const struct allowance *tightest = claim->allowances;
    FOR_ALLOWANCES (allowance, claim)
        tightest = allowance->limit < tightest->limit ? allowance : tightest;
    return tightest;
}

unsigned policy_count_busy(const struct claim *claims, size_t count, const struct claim *own) {
    unsigned busy = 0;
    for (size_t i = 0; i < count; i++)
        busy += claims[i].id != own->id &&
                (claims[i].flags & (CLAIM_RUNNING | CLAIM_IDLE | CLAIM_PAUSED)) == CLAIM_RUNNING;
    return busy;
}
