/* How entries are named in the local store. A key may have several entries: one for each set of
 * inputs that the same command has been run on. */
#pragma once

#include "cache/util/digest.h"

/* Steps with the same `family` digest differ only in ways that may prove harmless. They
 * are stored side by side, so a lookup can try the other variants. */
struct store_key {
    struct digest family;
    uint64_t variant;
};

/* One of the entries under a key. Later entries have higher serial numbers. */
struct entry_id {
    struct store_key key;
    uint64_t serial;
};
