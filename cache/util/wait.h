/* Notices when a call has been waiting for more than a few seconds, so that the user can be told
 * why. main sets the listener that prints the message.
 *
 *     struct wait_timer wait = wait_begin();
 *     while (!is_ready())
 *         if (wait_turns_long(&wait))
 *             wait_explain("a free core");
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct wait_timer {
    uint64_t long_at_ms; /* 0 once it has turned long, or if it is never to. */
};

struct wait_timer wait_begin(void);
/* True once in a wait. */
bool wait_turns_long(struct wait_timer *wait);
/* The time until it turns long, or `most_ms` if that is less. */
int wait_left_ms(const struct wait_timer *wait, int most_ms);

/* `awaited` completes "is waiting for". Does nothing in a process that has set no listener. */
void wait_explain(const char *awaited);
void wait_set_listener(void (*listener)(const char *awaited));
