#include "wrapper/cli/common/troubles.h"

static void consider(const struct record *record, void *context) {
    struct troubles *troubles = context;
    if (record->outcome == OUTCOME_ZERO)
        *troubles = (struct troubles){.latest = NULL};
    if (record->extra_counters & (1U << COUNTER_UPLOADS))
        troubles->uploaded_ms = record->time_ms;
    if (!*record->trouble)
        return;
    troubles->of[record->trouble_kind] = (struct trouble){record->trouble, record->time_ms};
    troubles->latest = record->trouble;
}

struct troubles troubles_find(const struct folder *folder) {
    struct troubles troubles = {.latest = NULL};
    journal_scan(folder, true, 0, consider, &troubles);
    journal_scan(folder, false, 0, consider, &troubles);
    return troubles;
}
