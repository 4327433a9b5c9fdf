#include "cache/util/wait.h"

#include "cache/util/clock.h"

enum { LONG_WAIT_MS = 4000 };

static void (*current_listener)(const char *awaited);

struct wait_timer wait_begin(void) {
    return (struct wait_timer){clock_steady_ms() + LONG_WAIT_MS};
}

bool wait_turns_long(struct wait_timer *wait) {
    if (wait_left_ms(wait, 1))
        return false;
    wait->long_at_ms = 0;
    return true;
}

int wait_left_ms(const struct wait_timer *wait, int most_ms) {
    uint64_t now = clock_steady_ms();
    if (!wait->long_at_ms || wait->long_at_ms > now + (uint64_t)most_ms)
        return most_ms;
    return wait->long_at_ms > now ? (int)(wait->long_at_ms - now) : 0;
}

void wait_explain(const char *awaited) {
    if (current_listener)
        current_listener(awaited);
}

void wait_set_listener(void (*listener)(const char *awaited)) {
    current_listener = listener;
}
