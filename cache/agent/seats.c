#include "cache/agent/seats.h"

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
} rows[SEAT_KIND_COUNT];

static unsigned cores;

static void count_cores(void) {
    cores = os_count_cores();
}

unsigned seat_cores(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, count_cores);
    return cores;
}

/* These three need the lock. */
static bool has_room(enum seat seat) {
    enum { UPLOAD_SEATS = 8, STUCK_MS = 30000 };
    return rows[seat].taken < (seat == SEAT_UPLOAD ? UPLOAD_SEATS : seat_cores()) ||
           clock_steady_ms() - rows[seat].moved_ms > STUCK_MS;
}

static void call_next(const struct row *row) {
    if (row->waiters)
        pthread_cond_signal(&row->waiters->turn);
}

static void move_to(struct task *task, enum seat seat) {
    struct row *from = &rows[task->seat], *to = &rows[seat];
    if (task->seat) {
        from->taken--;
        from->moved_ms = clock_steady_ms();
        call_next(from);
    }
    if (seat) {
        to->taken++;
        to->moved_ms = clock_steady_ms();
    }
    task->seat = seat;
}

bool seat_take(struct task *task, enum seat seat) {
    struct waiter self = {NULL, PTHREAD_COND_INITIALIZER}, **link;
    struct row *row = &rows[seat];
    bool wanted = true;
    pthread_mutex_lock(&lock);
    move_to(task, SEAT_NONE);
    for (link = &row->waiters; *link;)
        link = &(*link)->next;
    *link = &self;
    while (seat && wanted && (row->waiters != &self || !has_room(seat)))
        wanted = task_wait(task, &self.turn, &lock);
    for (link = &row->waiters; *link != &self;)
        link = &(*link)->next;
    *link = self.next;
    move_to(task, wanted ? seat : SEAT_NONE);
    call_next(row);
    pthread_mutex_unlock(&lock);
    pthread_cond_destroy(&self.turn);
    return wanted;
}

void seat_offer(struct task *task) {
    pthread_mutex_lock(&lock);
    bool is_free = !task->seat && !rows[SEAT_COMPILE].waiters && has_room(SEAT_COMPILE);
    if (is_free)
        move_to(task, SEAT_COMPILE);
    pthread_mutex_unlock(&lock);
    if (is_free)
        task_tell(task, &(struct message){.kind = MESSAGE_SEATED});
}
