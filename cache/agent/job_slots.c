#include "cache/agent/job_slots.h"

#include "cache/util/clock.h"
#include "cache/util/os.h"

struct waiter {
    struct waiter *next;
    pthread_cond_t turn;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct row {
    unsigned taken;
    uint64_t moved_ms;
    struct waiter *waiters;
} rows[JOB_SLOT_KIND_COUNT];

static unsigned cores;

static void count_cores(void) {
    cores = os_count_cores();
}

unsigned job_slot_cores(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, count_cores);
    return cores;
}

/* These three need the lock. */
static bool has_room(enum job_slot job_slot) {
    enum { UPLOAD_JOB_SLOTS = 8, STUCK_MS = 30000 };
    return rows[job_slot].taken <
               (job_slot == JOB_SLOT_UPLOAD ? UPLOAD_JOB_SLOTS : job_slot_cores()) ||
           clock_steady_ms() - rows[job_slot].moved_ms > STUCK_MS;
}

static void call_next(const struct row *row) {
    if (row->waiters)
        pthread_cond_signal(&row->waiters->turn);
}

static void move_to(struct task *task, enum job_slot job_slot) {
    struct row *from = &rows[task->job_slot], *to = &rows[job_slot];
    if (task->job_slot) {
        from->taken--;
        from->moved_ms = clock_steady_ms();
        call_next(from);
    }
    if (job_slot) {
        to->taken++;
        to->moved_ms = clock_steady_ms();
    }
    task->job_slot = job_slot;
}

bool job_slot_take(struct task *task, enum job_slot job_slot) {
    struct waiter self = {NULL, PTHREAD_COND_INITIALIZER}, **link;
    struct row *row = &rows[job_slot];
    bool wanted = true;
    pthread_mutex_lock(&lock);
    move_to(task, JOB_SLOT_NONE);
    for (link = &row->waiters; *link;)
        link = &(*link)->next;
    *link = &self;
    while (job_slot && wanted && (row->waiters != &self || !has_room(job_slot)))
        wanted = task_wait(task, &self.turn, &lock);
    for (link = &row->waiters; *link != &self;)
        link = &(*link)->next;
    *link = self.next;
    move_to(task, wanted ? job_slot : JOB_SLOT_NONE);
    call_next(row);
    pthread_mutex_unlock(&lock);
    pthread_cond_destroy(&self.turn);
    return wanted;
}

void job_slot_offer(struct task *task) {
    pthread_mutex_lock(&lock);
    bool is_free = !task->job_slot && !rows[JOB_SLOT_COMPILE].waiters && has_room(JOB_SLOT_COMPILE);
    if (is_free)
        move_to(task, JOB_SLOT_COMPILE);
    pthread_mutex_unlock(&lock);
    if (is_free)
        task_tell(task, &(struct message){.kind = MESSAGE_JOB_SLOT_GRANTED});
}
