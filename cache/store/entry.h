/* The names of stored results. */
#ifndef CACHE_STORE_ENTRY_H
#define CACHE_STORE_ENTRY_H

#include "cache/util/digest.h"

/* Steps of one family differ in ways that may prove harmless, so they are stored side by side. */
struct store_key {
    struct digest family;
    uint64_t variant;
};

/* One of the entries under a key. Later entries have higher serial numbers. */
struct entry_id {
    struct store_key key;
    uint64_t serial;
};

#endif
