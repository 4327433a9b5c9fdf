/* What a slot under a step's key holds: a selector, and the step's peak memory. So a machine that
 * misses learns the peak with no further request. The peak is no part of any key, and slots that
 * 0.1.0 wrote have none.
 *
 *   slot = marker peak selector | selector */
#pragma once

#include "cache/util/table.h"

/* The peaks in the slots that have been read, which come newest first. Start with it zeroed. */
struct slot_peaks {
    uint64_t newest; /* 0 if there is none. */
    struct table by_selector;
};

/* Returns the selector, which points into `slot`. */
struct bytes slot_decode(struct arena *arena, struct slot_peaks *peaks, struct bytes slot);
struct bytes slot_encode(struct arena *arena, const struct slot_peaks *peaks, struct bytes selector,
                         uint64_t peak);
