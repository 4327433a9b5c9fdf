/* Linked into ccshim in place of libc's: the wall clock is SKEW_SECONDS ahead of the machine's. */
#ifdef __linux__

#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now) {
    const char *skew = getenv("SKEW_SECONDS");
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (!result && skew && clock == CLOCK_REALTIME)
        now->tv_sec += strtoll(skew, NULL, 10);
    return result;
}

#endif
