/* Turns the `memory` setting into a number of bytes for this machine. With `auto`, that number
 * changes as other programs take and free memory. */
#pragma once

#include "cache/util/os.h"

enum budget_kind { BUDGET_OFF, BUDGET_AUTO, BUDGET_SIZE, BUDGET_PERCENTAGE };

struct budget {
    enum budget_kind kind;   /* Also off if it depends on a machine that cannot be measured. */
    uint64_t ceiling;        /* The most that it ever allows. */
    struct os_memory memory; /* As last read; zero for a size. */
};

/* `text` is a valid value of the setting. */
struct budget budget_of(const char *text);
void budget_refresh(struct budget *budget);
/* What it allows now, given that running steps hold `in_use` of the machine's memory. */
uint64_t budget_limit(const struct budget *budget, uint64_t in_use);
