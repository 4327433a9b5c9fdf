#include "cache/util/clock.h"

#include <time.h>

static int64_t read_clock(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

uint64_t clock_steady_ns(void) {
    return (uint64_t)read_clock(CLOCK_MONOTONIC);
}

uint64_t clock_steady_ms(void) {
    return clock_steady_ns() / NS_PER_MS;
}

int64_t clock_wall_ns(void) {
    return read_clock(CLOCK_REALTIME);
}

void clock_sleep_us(uint64_t microseconds) {
    uint64_t ns = microseconds * NS_PER_US;
    nanosleep(&(struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)}, NULL);
}
