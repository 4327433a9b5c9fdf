#include "wrapper/governor/policy.h"

#include <stdlib.h>
#include <sys/param.h>

/* More than any machine has, and small enough to add up. */
static const uint64_t most_bytes = 1ULL << 50;

/* Steps that are counted together against one budget. */
struct load {
    size_t count;
    uint64_t bytes;
    bool has_exclusive;
};

static struct load with(struct load load, const struct claim *claim, uint64_t ceiling) {
    return (struct load){load.count + 1, load.bytes + MIN(claim->need, most_bytes),
                         load.has_exclusive ||
                             ((claim->flags & CLAIM_ALONE) && claim->ceiling == ceiling)};
}

static bool fits(struct load load, uint64_t limit) {
    return load.count == 1 || (!load.has_exclusive && load.bytes <= limit);
}

static int by_arrival(const void *first, const void *second) {
    const struct claim *a = first, *b = second;
    if (a->arrived_ns != b->arrived_ns)
        return a->arrived_ns < b->arrived_ns ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

/* Whether `own` may start as far as the budget of `owner` goes. An idle step may be waiting for one
 * that is yet to start, so it counts as the earliest: no step is due while it is in the way. */
static bool budget_admits(const struct claim *claims, size_t count, const struct claim *own,
                          const struct claim *owner) {
    const struct claim *end = claims + count;
    uint64_t ceiling = owner->ceiling;
    struct load all = {0}, earlier = {0};
    for (const struct claim *claim = claims; claim < end; claim++) {
        if (claim->id == own->id || claim->ceiling > ceiling || !(claim->flags & CLAIM_RUNNING))
            continue;
        all = with(all, claim, ceiling);
        if (claim->flags & CLAIM_IDLE)
            earlier = with(earlier, claim, ceiling);
    }
    for (const struct claim *claim = claims; claim < end && claim->id != own->id; claim++) {
        if (claim->ceiling > ceiling || (claim->flags & CLAIM_IDLE))
            continue;
        bool is_due =
            !(claim->flags & CLAIM_RUNNING) && fits(with(earlier, claim, ceiling), owner->limit);
        if (is_due)
            all = with(all, claim, ceiling);
        if (is_due || (claim->flags & CLAIM_RUNNING))
            earlier = with(earlier, claim, ceiling);
    }
    return fits(with(all, own, ceiling), owner->limit);
}

/* The latest claim under the next larger budget, or NULL. */
static const struct claim *next_owner(const struct claim *claims, size_t count, uint64_t ceiling) {
    const struct claim *next = NULL;
    for (size_t i = 0; i < count; i++)
        if (claims[i].ceiling > ceiling && (!next || claims[i].ceiling <= next->ceiling))
            next = &claims[i];
    return next;
}

bool policy_admits(struct claim *claims, size_t count, const struct claim *own) {
    qsort(claims, count, sizeof *claims, by_arrival);
    for (const struct claim *owner = own; owner; owner = next_owner(claims, count, owner->ceiling))
        if (!budget_admits(claims, count, own, owner))
            return false;
    return true;
}

uint64_t policy_in_use(const struct claim *claims, size_t count, uint64_t ceiling) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        if (claims[i].ceiling <= ceiling)
            bytes += MIN(claims[i].in_use, most_bytes);
    return bytes;
}
