#include "wrapper/governor/roster.h"

#include "cache/util/clock.h"
#include "cache/util/os.h"
#include "cache/util/paths.h"
#include "wrapper/run/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

enum { SEATS = 4096, FILE_FLAGS = O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK };

static const char file_name[] = "steps-v1";

static bool is_private(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

int roster_open_shared(struct arena *arena, const char *name, const char **path) {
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

/* A full file system lets a file be made, but not written. */
static bool has_room(int fd) {
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           (status.st_size || pwrite(fd, "", 1, 0) == 1);
}

bool roster_open(struct roster *roster, const struct folder *folder) {
    *roster = (struct roster){.arena = folder->arena, .seat = SEATS};
    roster->fd = roster_open_shared(folder->arena, file_name, &roster->path);
    if (has_room(roster->fd))
        return true;
    close_fd(&roster->fd);
    roster->path = folder_file(folder, file_name);
    if (!folder->read_only && folder_prepare(folder))
        roster->fd = folder_open(folder, file_name, FILE_FLAGS);
    if (!has_room(roster->fd))
        close_fd(&roster->fd);
    return roster->fd >= 0;
}

static struct flock lock_of(uint64_t seat) {
    return (struct flock){
        .l_type = F_WRLCK, .l_start = (off_t)(seat * sizeof(struct claim)), .l_len = 1};
}

bool roster_take_seat(struct roster *roster) {
    for (roster->seat = 0; roster->seat < SEATS; roster->seat++) {
        struct flock lock = lock_of(roster->seat);
        if (fcntl(roster->fd, F_SETLK, &lock) == 0)
            return true;
        if (errno != EAGAIN && errno != EACCES)
            break;
    }
    return false;
}

bool roster_write(const struct roster *roster, struct claim *claim) {
    claim->seat = roster->seat;
    claim->renewed_ms = clock_steady_ms();
    ssize_t written = pwrite(roster->fd, claim, sizeof *claim, lock_of(roster->seat).l_start);
    /* Of two processes that each write and then read, one must see the other. */
    atomic_thread_fence(memory_order_seq_cst);
    return written == (ssize_t)sizeof *claim;
}

/* `*holder` is 0 if it lies outside our pid namespace. */
static bool is_held(const struct roster *roster, uint64_t seat, pid_t *holder) {
    struct flock lock = lock_of(seat);
    bool held = fcntl(roster->fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    *holder = lock.l_pid;
    return held;
}

static bool read_seats(struct roster *roster, size_t *seats) {
    enum { FIRST_CAPACITY = 64 };
    for (size_t size, capacity = FIRST_CAPACITY;; capacity = 2 * roster->capacity) {
        if (roster->capacity < capacity) {
            roster->claims = ARENA_NEW(roster->arena, struct claim, capacity + 1);
            roster->capacity = capacity;
        }
        if (!read_at(roster->fd, roster->claims, roster->capacity * sizeof(struct claim), 0, &size))
            return false;
        *seats = size / sizeof(struct claim);
        if (*seats < roster->capacity || *seats >= SEATS)
            return true;
    }
}

bool roster_read(struct roster *roster) {
    size_t seats;
    pid_t holder;
    roster->count = 0;
    if (!read_seats(roster, &seats))
        return false;
    uint64_t now = clock_steady_ms();
    for (size_t seat = 0; seat < seats; seat++) {
        struct claim claim = roster->claims[seat];
        if (seat != roster->seat && claim.seat == seat && !(claim.flags & CLAIM_STUCK) &&
            now - claim.renewed_ms < ROSTER_STALE_MS && is_held(roster, seat, &holder))
            roster->claims[roster->count++] = claim;
    }
    return true;
}

bool roster_has_ancestor(const struct roster *roster) {
    pid_t holder;
    for (size_t i = 0; i < roster->count; i++)
        if ((roster->claims[i].flags & CLAIM_RUNNING) &&
            is_held(roster, roster->claims[i].seat, &holder) && holder > 0 &&
            process_is_ancestor(holder))
            return true;
    return false;
}

void roster_close(struct roster *roster) {
    close_fd(&roster->fd);
}
