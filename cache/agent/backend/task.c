#include "cache/agent/backend/task.h"

#include "cache/util/clock.h"
#include "cache/util/digest.h"

#include <errno.h>
#include <openssl/rand.h>

enum { WRAPPER_PATIENCE_MS = 10000, STACK_SIZE = 1 << 20 };

struct task task_new(const struct endpoint *endpoint, int wrapper) {
    uint64_t now = clock_steady_ms();
    return (struct task){.settings = endpoint->settings,
                         .backend = endpoint->backend,
                         .wrapper = wrapper,
                         .started_ms = now,
                         .heartbeat_ms = now,
                         .patience_ms = endpoint->settings->of[SETTING_REMOTE_TIMEOUT].number,
                         .action_id = ""};
}

void task_release(struct task *task) {
    arena_release(&task->arena);
}

bool task_fail(struct task *task, enum fault fault, const char *trouble) {
    if (!task->trouble) {
        task->fault = fault;
        task->trouble = arena_string(&task->arena, trouble);
    }
    return false;
}

bool task_fail_with_errno(struct task *task, const char *doing) {
    return task_fail(
        task, FAULT_BAD_DATA,
        arena_format(&task->arena, "the agent could not %s: %s", doing, strerror(errno)));
}

void task_clear_failure(struct task *task) {
    task->fault = FAULT_OTHER;
    task->trouble = NULL;
}

bool task_tell(struct task *task, const struct message *message) {
    task->abandoned = task->abandoned || !message_send(task->wrapper, message, WRAPPER_PATIENCE_MS);
    task->heartbeat_ms = clock_steady_ms();
    return !task->abandoned || task_fail(task, FAULT_OTHER, "the wrapper has gone");
}

bool task_tick(struct task *task) {
    if (task->wrapper < 0 ||
        (!task->abandoned && clock_steady_ms() - task->heartbeat_ms < HEARTBEAT_MS))
        return true;
    return task_tell(task, &(struct message){MESSAGE_HEARTBEAT, .heartbeat = task->heartbeat});
}

bool task_sleep(struct task *task, uint64_t milliseconds) {
    uint64_t deadline = clock_steady_ms() + milliseconds;
    for (uint64_t now; task_tick(task) && (now = clock_steady_ms()) < deadline;)
        clock_sleep_us(1000 * (deadline - now < HEARTBEAT_MS ? deadline - now : HEARTBEAT_MS));
    return !task->abandoned;
}

/* A wrapper that is waiting could be compiling instead, so all its tries share one patience. */
bool task_may_retry(const struct task *task, unsigned tries, uint64_t started_ms) {
    return tries < task->settings->of[SETTING_REMOTE_RETRIES].number &&
           clock_steady_ms() - started_ms < (task->is_patient ? 3 : 1) * task->patience_ms / 2;
}

bool task_back_off(struct task *task, unsigned tries) {
    enum { FIRST_PAUSE_MS = 40, MOST_DOUBLINGS = 6 };
    uint64_t pause = FIRST_PAUSE_MS << (tries < MOST_DOUBLINGS ? tries : MOST_DOUBLINGS),
             now = clock_steady_ns();
    return task_sleep(task, pause + hash_of(&now, sizeof now, 0) % (pause / 2));
}

bool task_wait(struct task *task, pthread_cond_t *condition, pthread_mutex_t *held) {
    int64_t until = clock_wall_ns() + (int64_t)HEARTBEAT_MS * NS_PER_MS;
    pthread_cond_timedwait(condition, held,
                           &(struct timespec){until / NS_PER_SECOND, until % NS_PER_SECOND});
    pthread_mutex_unlock(held);
    bool wanted = task_tick(task);
    pthread_mutex_lock(held);
    return wanted;
}

struct folder task_home(struct task *task) {
    return (struct folder){.arena = &task->arena, .path = "."};
}

bool start_thread(void *(*run)(void *), void *argument) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    bool started = pthread_create(&thread, &attributes, run, argument) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

const char *random_uuid(struct arena *arena) {
    struct cas_digest random = {.size = 0};
    RAND_bytes(random.hash, SHA256_SIZE);
    const char *hex = cas_digest_hex(arena, random);
    return arena_format(arena, "%.8s-%.4s-4%.3s-a%.3s-%.12s", hex, hex + 8, hex + 12, hex + 16,
                        hex + 20);
}
