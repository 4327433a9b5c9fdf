/* Reads the time, and sleeps. */
#pragma once

#include <stdint.h>

enum { NS_PER_US = 1000, NS_PER_MS = 1000 * 1000, NS_PER_SECOND = 1000 * 1000 * 1000 };

/* For durations and deadlines: never jumps. */
uint64_t clock_steady_ns(void);
uint64_t clock_steady_ms(void);
/* Since 1970. */
int64_t clock_wall_ns(void);
void clock_sleep_us(uint64_t microseconds);
