#include "cache/agent/queue.h"

#include "cache/agent/breaker.h"
#include "cache/agent/entries.h"
#include "cache/store/journal.h"
#include "cache/util/clock.h"
#include "cache/util/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    UPLOADERS = 8,
    MOST_TRIES = 2,
    MOST_UPLOADS = 4096,
    OUTAGE_WAIT_MS = 120000,
    FAILURES_LIMIT = 1 << 20
};
#define MOST_BYTES (2 * RESULT_SIZE_LIMIT)

struct upload {
    struct upload *next;
    int spool;
    uint64_t size;
    size_t request_size;
    char request[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t added = PTHREAD_COND_INITIALIZER, emptied = PTHREAD_COND_INITIALIZER;
static struct {
    struct upload *first, *last;
    size_t length, most;
    uint64_t bytes;
    unsigned flushes;
    bool hopeless; /* The server has failed one of the uploads that a flush is waiting for. */
    int owed;
    char owed_name[64];
} queue = {.owed = -1};

size_t queue_length(void) {
    pthread_mutex_lock(&lock);
    size_t length = queue.length;
    pthread_mutex_unlock(&lock);
    return length;
}

/* For `stats`, `doctor` and the next flush. */
static void record_outcome(struct task *task) {
    const struct setting *of = task->settings->of;
    struct folder home = task_home(task), cache = folder_at(&task->arena, of[SETTING_DIR].text,
                                                            of[SETTING_MAX_SIZE].number);
    struct record record = {
        .outcome = OUTCOME_NOTE,
        .extra_counters = 1U << (task->trouble ? COUNTER_UPLOAD_ERRORS : COUNTER_UPLOADS),
        .time_ms = (uint64_t)(clock_wall_ns() / NS_PER_MS),
        .trouble =
            task->trouble ? arena_concat(&task->arena, "an upload failed: ", task->trouble) : NULL};
    bool full;
    journal_append(&cache, &record, &full);
    int fd = task->trouble ? folder_open(&home, FAILED_FILE, O_WRONLY | O_APPEND | O_CREAT) : -1;
    if (fd >= 0 && lseek(fd, 0, SEEK_END) < FAILURES_LIMIT)
        write_all(fd, arena_concat(&task->arena, task->trouble, "\n"), strlen(task->trouble) + 1);
    close_fd(&fd);
}

/* With the lock held. The marker is locked before it gets the name that others look for. */
static void mark_as_owing(struct task *task) {
    struct folder home = task_home(task);
    const char *name = random_uuid(&task->arena);
    (void)snprintf(queue.owed_name, sizeof queue.owed_name, "%s" OWED_SUFFIX, name);
    queue.owed = folder_lock(&home, name, true, 0);
    (void)rename(name, queue.owed_name);
}

static bool enqueue(struct task *task, struct upload *upload) {
    pthread_mutex_lock(&lock);
    bool fits = queue.length < queue.most && queue.bytes + upload->size <= MOST_BYTES;
    if (fits) {
        if (!queue.length++)
            mark_as_owing(task);
        queue.bytes += upload->size;
        *(queue.first ? &queue.last->next : &queue.first) = upload;
        queue.last = upload;
        pthread_cond_signal(&added);
    }
    pthread_mutex_unlock(&lock);
    return fits;
}

bool queue_add(struct task *task, struct message *request) {
    enum { FEWEST_FILES = 2 }; /* The selector and the record. */
    struct stat spool;
    if (request->publication.files.count < FEWEST_FILES || request->fd_count != 1 ||
        fstat(request->fds[0], &spool) != 0)
        return false;
    struct bytes encoded = message_encode(&task->arena, request);
    struct upload *upload = malloc(sizeof *upload + encoded.size);
    if (upload) {
        *upload = (struct upload){NULL, request->fds[0], (uint64_t)spool.st_size, encoded.size};
        memcpy(upload->request, encoded.data, encoded.size);
    }
    if (upload && enqueue(task, upload)) {
        request->fd_count = 0;
        return true;
    }
    free(upload);
    task_fail(task, FAULT_OTHER, "the queue of uploads is full");
    record_outcome(task);
    return false;
}

/* Returns false, with the outage as the task's failure, if the upload is to be given up. */
static bool await_server(struct task *task) {
    while (!breaker_is_closed(task)) {
        pthread_mutex_lock(&lock);
        bool flushing = queue.flushes, hopeless = queue.hopeless;
        pthread_mutex_unlock(&lock);
        if (hopeless || (!flushing && breaker_outage_ms() > OUTAGE_WAIT_MS))
            return false;
        task_clear_failure(task);
        if (flushing)
            break;
        task_sleep(task, HEARTBEAT_MS);
    }
    return true;
}

static void upload_one(struct task *task, const struct upload *upload) {
    struct message request = {0};
    task->patience_ms *= BUSY_PATIENCE;
    task->is_patient = task->expects_load = true;
    message_decode(&task->arena, (struct bytes){upload->request, upload->request_size}, &request);
    for (int tries = 1;
         await_server(task) && !entries_publish(task, &request.publication, upload->spool);
         tries++) {
        if (task->fault != FAULT_UNREACHABLE && task->fault != FAULT_SLOW)
            return;
        breaker_record(task, true);
        pthread_mutex_lock(&lock);
        bool hopeless = queue.hopeless = queue.flushes;
        pthread_mutex_unlock(&lock);
        if (hopeless || tries == MOST_TRIES)
            return;
        task_clear_failure(task);
    }
}

static struct upload *dequeue(void) {
    pthread_mutex_lock(&lock);
    while (!queue.first)
        pthread_cond_wait(&added, &lock);
    struct upload *upload = queue.first;
    queue.first = upload->next;
    pthread_mutex_unlock(&lock);
    return upload;
}

static void finish(struct upload *upload) {
    close_fd(&upload->spool);
    pthread_mutex_lock(&lock);
    queue.bytes -= upload->size;
    if (!--queue.length) {
        unlink(queue.owed_name);
        close_fd(&queue.owed);
        queue.hopeless = false;
        pthread_cond_broadcast(&emptied);
    }
    pthread_mutex_unlock(&lock);
    free(upload);
}

static void *keep_uploading(void *endpoint) {
    for (;;) {
        struct upload *upload = dequeue();
        struct task task = task_new(endpoint, -1);
        upload_one(&task, upload);
        record_outcome(&task);
        task_release(&task);
        finish(upload);
    }
    return NULL;
}

bool queue_start(const struct endpoint *endpoint) {
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    queue.most = files.rlim_cur / 2 < MOST_UPLOADS ? files.rlim_cur / 2 : MOST_UPLOADS;
    for (int i = 0; i < UPLOADERS; i++)
        if (!start_thread(keep_uploading, (void *)endpoint))
            return false;
    return true;
}

bool queue_flush(struct task *task, uint64_t deadline_ms) {
    pthread_mutex_lock(&lock);
    queue.flushes++;
    while ((task->heartbeat.uploads_left = queue.length) && clock_steady_ms() < deadline_ms &&
           task_wait(task, &emptied, &lock))
        ;
    queue.flushes--;
    bool empty = !queue.length;
    pthread_mutex_unlock(&lock);
    return empty;
}
