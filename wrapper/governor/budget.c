#include "wrapper/governor/budget.h"

#include "cache/config/settings.h"
#include "cache/util/paths.h"
#include "wrapper/governor/policy.h"

#include <stdlib.h>
#include <sys/param.h>

/* The rest is for the build tool, the page cache and wrong estimates. */
static uint64_t usable(uint64_t bytes) {
    return bytes - bytes / 10;
}

struct budget budget_of(const char *text) {
    struct budget budget = {.kind = BUDGET_OFF};
    bool is_read = strcmp(text, "off") != 0 && os_read_memory(&budget.memory);
    if (parse_size(text, &budget.size)) {
        budget.kind = BUDGET_SIZE;
    } else if (is_read && has_suffix(text, "%")) {
        budget.kind = BUDGET_PERCENTAGE;
        budget.fraction = strtod(text, NULL) / 100;
    } else if (is_read) {
        budget.kind = BUDGET_AUTO;
    }
    return budget;
}

void budget_refresh(struct budget *budget) {
    struct os_memory memory;
    if (os_read_memory(&memory))
        budget->memory = memory;
}

/* The setting can only lower what a cgroup allows, since the kernel kills at its limit. */
static struct allowance allowance_of(const struct budget *budget, const struct os_pool *pool,
                                     uint64_t in_use) {
    uint64_t ceiling = budget->kind == BUDGET_PERCENTAGE
                           ? (uint64_t)((double)pool->total * budget->fraction)
                           : usable(pool->total);
    if (pool->id == POOL_MACHINE && budget->kind != BUDGET_AUTO) {
        ceiling = budget->kind == BUDGET_SIZE ? budget->size : ceiling;
        return (struct allowance){pool->id, ceiling, ceiling};
    }
    return (struct allowance){pool->id, ceiling, MIN(ceiling, usable(pool->available + in_use))};
}

void budget_allow(const struct budget *budget, struct claim *claim, const struct claim *others,
                  size_t count) {
    const struct os_memory *memory = &budget->memory;
    struct os_pool pools[MOST_POOLS];
    size_t pool_count = 0;
    bool sees_machine = true;
    for (; pool_count < memory->group_count; pool_count++) {
        pools[pool_count] = memory->groups[pool_count];
        pools[pool_count].id = pool_of_group(&memory->groups[pool_count]);
        sees_machine &= pools[pool_count].total < memory->machine.total;
    }
    if (sees_machine || budget->kind == BUDGET_SIZE)
        pools[pool_count++] =
            (struct os_pool){POOL_MACHINE, memory->machine.total, memory->machine.available};
    memset(claim->allowances, 0, sizeof claim->allowances);
    for (size_t i = 0; i < pool_count; i++) {
        struct allowance *allowance = &claim->allowances[i];
        *allowance = allowance_of(budget, &pools[i], 0);
        uint64_t in_use = claim->in_use + policy_in_use(others, count, allowance);
        *allowance = allowance_of(budget, &pools[i], in_use);
    }
}
