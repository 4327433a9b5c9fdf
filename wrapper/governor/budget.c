#include "wrapper/governor/budget.h"

#include "cache/config/settings.h"
#include "cache/util/paths.h"

#include <stdlib.h>

/* The rest is for the build tool, the page cache and wrong estimates. */
static uint64_t usable(uint64_t bytes) {
    return bytes - bytes / 10;
}

struct budget budget_of(const char *text) {
    struct budget budget = {BUDGET_OFF, 0, {0}};
    if (parse_size(text, &budget.ceiling)) {
        budget.kind = BUDGET_SIZE;
    } else if (strcmp(text, "off") != 0 && os_read_memory(&budget.memory)) {
        uint64_t total = budget.memory.total;
        budget.kind = has_suffix(text, "%") ? BUDGET_PERCENTAGE : BUDGET_AUTO;
        budget.ceiling = budget.kind == BUDGET_AUTO
                             ? usable(total)
                             : (uint64_t)((double)total * strtod(text, NULL) / 100);
    }
    return budget;
}

void budget_refresh(struct budget *budget) {
    struct os_memory memory;
    if (budget->kind == BUDGET_AUTO && os_read_memory(&memory))
        budget->memory = memory;
}

uint64_t budget_limit(const struct budget *budget, uint64_t in_use) {
    uint64_t room = usable(budget->memory.available + in_use);
    return budget->kind == BUDGET_AUTO && room < budget->ceiling ? room : budget->ceiling;
}
