#include "wrapper/governor/reservations.h"

#include "cache/util/clock.h"
#include "cache/util/os.h"
#include "cache/util/paths.h"
#include "wrapper/process/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

enum { JOB_SLOTS = 4096, MOST_ANCESTORS = 64 };
enum { FILE_FLAGS = O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK };

static const char file_name[] = "steps-v2";

static bool is_private(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

int reservations_open_shared(struct arena *arena, const char *name, const char **path) {
    enum { FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };
    const char *folder =
        arena_format(arena, "%s/ccshim-%lu", os_shared_folder(), (unsigned long)geteuid());
    mode_t mask = umask(S_IRWXG | S_IRWXO);
    int directory = open(folder, FOLDER_FLAGS);
    if (directory < 0 && errno == ENOENT && (mkdir(folder, S_IRWXU) == 0 || errno == EEXIST))
        directory = open(folder, FOLDER_FLAGS);
    int fd = directory >= 0 && is_private(directory)
                 ? openat(directory, name, FILE_FLAGS, S_IRUSR | S_IWUSR)
                 : -1;
    umask(mask);
    close_fd(&directory);
    *path = path_join(arena, folder, name);
    return fd;
}

static void add_copy(struct reservations *list, int fd, const char *path) {
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        list->copies[list->copy_count++] = (struct reservations_copy){fd, path, JOB_SLOTS};
    else
        close_fd(&fd);
}

static void drop_copy(struct reservations *list, size_t index) {
    close_fd(&list->copies[index].fd);
    list->copies[index] = list->copies[--list->copy_count];
}

bool reservations_open(struct reservations *list, const struct folder *folder) {
    const char *path;
    *list = (struct reservations){.arena = folder->arena};
    int fd = reservations_open_shared(folder->arena, file_name, &path);
    add_copy(list, fd, path);
    if (!folder->read_only && folder_prepare(folder) && !os_is_network_folder(folder->path))
        add_copy(list, folder_open(folder, file_name, FILE_FLAGS), folder_file(folder, file_name));
    return list->copy_count;
}

static struct flock lock_of(size_t slot) {
    return (struct flock){
        .l_type = F_WRLCK, .l_start = (off_t)(slot * sizeof(struct claim)), .l_len = 1};
}

static bool take_job_slot(struct reservations_copy *copy) {
    for (copy->slot = 0; copy->slot < JOB_SLOTS; copy->slot++) {
        struct flock lock = lock_of(copy->slot);
        if (fcntl(copy->fd, F_SETLK, &lock) == 0)
            return true;
        if (errno != EAGAIN && errno != EACCES)
            break;
    }
    return false;
}

bool reservations_take_slot(struct reservations *list) {
    for (size_t i = list->copy_count; i--;)
        if (!take_job_slot(&list->copies[i]))
            drop_copy(list, i);
    return list->copy_count;
}

bool reservations_write(struct reservations *list, struct claim *claim) {
    claim->renewed_ms = clock_steady_ms();
    for (size_t i = list->copy_count; i--;) {
        const struct reservations_copy *copy = &list->copies[i];
        if (pwrite(copy->fd, claim, sizeof *claim, lock_of(copy->slot).l_start) != sizeof *claim)
            drop_copy(list, i);
    }
    /* Of two processes that each write and then read, one must see the other. */
    atomic_thread_fence(memory_order_seq_cst);
    return list->copy_count;
}

/* The pid that the kernel gives for the slot's holder: 0 outside our namespace, -1 for none. */
static pid_t holder_of(const struct reservations_copy *copy, size_t slot) {
    struct flock lock = lock_of(slot);
    return fcntl(copy->fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : -1;
}

static size_t job_slots_of(const struct reservations_copy *copy) {
    struct stat status;
    size_t job_slots = fstat(copy->fd, &status) ? 0 : (size_t)status.st_size / sizeof(struct claim);
    return job_slots < JOB_SLOTS ? job_slots : JOB_SLOTS;
}

static bool is_among(const struct claim *claims, size_t count, uint64_t id) {
    for (size_t i = 0; i < count; i++)
        if (claims[i].id == id)
            return true;
    return false;
}

/* Asking after a lock takes time in proportion to the number of locks, so in a long queue it would
 * cost more than the compiles. A waiting step that has just renewed its claim is taken to be alive.
 */
static void read_copy(struct reservations *list, const struct reservations_copy *copy,
                      size_t job_slots) {
    enum { TRUSTED_MS = 300 };
    size_t known = list->count, size;
    struct claim *granted = list->claims + known;
    if (!read_at(copy->fd, granted, job_slots * sizeof *granted, 0, &size))
        return;
    uint64_t now = clock_steady_ms();
    for (size_t slot = 0; slot < size / sizeof *granted; slot++) {
        struct claim claim = granted[slot];
        uint64_t age = now - claim.renewed_ms;
        if (slot == copy->slot || age >= RESERVATION_STALE_MS || (claim.flags & CLAIM_STUCK) ||
            is_among(list->claims, known, claim.id))
            continue;
        if ((!(claim.flags & CLAIM_RUNNING) && age < TRUSTED_MS) || holder_of(copy, slot) >= 0)
            list->claims[list->count++] = claim;
    }
}

void reservations_read(struct reservations *list) {
    size_t job_slots[COUNT(list->copies)] = {0}, wanted = 1;
    for (size_t i = 0; i < list->copy_count; i++)
        wanted += job_slots[i] = job_slots_of(&list->copies[i]);
    if (list->capacity < wanted) {
        list->capacity = 2 * wanted;
        list->claims = ARENA_NEW(list->arena, struct claim, list->capacity);
    }
    list->count = 0;
    for (size_t i = 0; i < list->copy_count; i++)
        read_copy(list, &list->copies[i], job_slots[i]);
}

bool reservations_has_ancestor(const struct reservations *list) {
    pid_t ancestors[MOST_ANCESTORS];
    size_t count = process_ancestors(ancestors, COUNT(ancestors));
    for (size_t i = 0; i < list->copy_count; i++) {
        for (size_t slot = job_slots_of(&list->copies[i]); slot--;) {
            pid_t holder = holder_of(&list->copies[i], slot);
            for (size_t j = 0; j < count; j++)
                if (ancestors[j] == holder)
                    return true;
        }
    }
    return false;
}

void reservations_close(struct reservations *list) {
    while (list->copy_count)
        drop_copy(list, 0);
}
