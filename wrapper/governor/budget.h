/* Turns the `memory` setting into a number of bytes for each pool that a step draws on: the
 * machine, and each cgroup around it that has a limit. With `auto`, and in a cgroup, that number
 * changes as other programs take and free memory. */
#pragma once

#include "wrapper/governor/reservations.h"

enum budget_kind { BUDGET_OFF, BUDGET_AUTO, BUDGET_SIZE, BUDGET_PERCENTAGE };

struct budget {
    enum budget_kind kind; /* Also off if it depends on a machine that cannot be measured. */
    uint64_t size;
    double fraction;
    struct os_memory memory; /* As last read; zero if it is off or cannot be read. */
};

/* `text` is a valid value of the setting. */
struct budget budget_of(const char *text);
void budget_refresh(struct budget *budget);
/* Sets the claim's allowances, given what it and the others hold now. */
void budget_allow(const struct budget *budget, struct claim *claim, const struct claim *others,
                  size_t count);

static inline uint64_t pool_of_group(const struct os_pool *group) {
    return POOL_MACHINE + 1 + group->id;
}
