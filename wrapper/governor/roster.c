#include "wrapper/governor/roster.h"

#include "cache/util/clock.h"
#include "cache/util/os.h"
#include "cache/util/paths.h"
#include "wrapper/run/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

enum { SEATS = 4096, MOST_ANCESTORS = 64 };
enum { FILE_FLAGS = O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK };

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

static void add_copy(struct roster *roster, int fd, const char *path) {
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        roster->copies[roster->copy_count++] = (struct roster_copy){fd, path, SEATS};
    else
        close_fd(&fd);
}

static void drop_copy(struct roster *roster, size_t index) {
    close_fd(&roster->copies[index].fd);
    roster->copies[index] = roster->copies[--roster->copy_count];
}

bool roster_open(struct roster *roster, const struct folder *folder) {
    const char *path;
    *roster = (struct roster){.arena = folder->arena};
    int fd = roster_open_shared(folder->arena, file_name, &path);
    add_copy(roster, fd, path);
    if (!folder->read_only && folder_prepare(folder) && !os_is_network_folder(folder->path))
        add_copy(roster, folder_open(folder, file_name, FILE_FLAGS),
                 folder_file(folder, file_name));
    return roster->copy_count;
}

static struct flock lock_of(size_t seat) {
    return (struct flock){
        .l_type = F_WRLCK, .l_start = (off_t)(seat * sizeof(struct claim)), .l_len = 1};
}

static bool take_seat(struct roster_copy *copy) {
    for (copy->seat = 0; copy->seat < SEATS; copy->seat++) {
        struct flock lock = lock_of(copy->seat);
        if (fcntl(copy->fd, F_SETLK, &lock) == 0)
            return true;
        if (errno != EAGAIN && errno != EACCES)
            break;
    }
    return false;
}

bool roster_take_seat(struct roster *roster) {
    for (size_t i = roster->copy_count; i--;)
        if (!take_seat(&roster->copies[i]))
            drop_copy(roster, i);
    return roster->copy_count;
}

bool roster_write(struct roster *roster, struct claim *claim) {
    claim->renewed_ms = clock_steady_ms();
    for (size_t i = roster->copy_count; i--;) {
        const struct roster_copy *copy = &roster->copies[i];
        if (pwrite(copy->fd, claim, sizeof *claim, lock_of(copy->seat).l_start) != sizeof *claim)
            drop_copy(roster, i);
    }
    /* Of two processes that each write and then read, one must see the other. */
    atomic_thread_fence(memory_order_seq_cst);
    return roster->copy_count;
}

/* The pid that the kernel gives for the seat's holder: 0 outside our namespace, -1 for none. */
static pid_t holder_of(const struct roster_copy *copy, size_t seat) {
    struct flock lock = lock_of(seat);
    return fcntl(copy->fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : -1;
}

static size_t seats_of(const struct roster_copy *copy) {
    struct stat status;
    size_t seats = fstat(copy->fd, &status) ? 0 : (size_t)status.st_size / sizeof(struct claim);
    return seats < SEATS ? seats : SEATS;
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
static void read_copy(struct roster *roster, const struct roster_copy *copy, size_t seats) {
    enum { TRUSTED_MS = 300 };
    size_t known = roster->count, size;
    struct claim *seated = roster->claims + known;
    if (!read_at(copy->fd, seated, seats * sizeof *seated, 0, &size))
        return;
    uint64_t now = clock_steady_ms();
    for (size_t seat = 0; seat < size / sizeof *seated; seat++) {
        struct claim claim = seated[seat];
        uint64_t age = now - claim.renewed_ms;
        if (seat == copy->seat || age >= ROSTER_STALE_MS || (claim.flags & CLAIM_STUCK) ||
            is_among(roster->claims, known, claim.id))
            continue;
        if ((!(claim.flags & CLAIM_RUNNING) && age < TRUSTED_MS) || holder_of(copy, seat) >= 0)
            roster->claims[roster->count++] = claim;
    }
}

void roster_read(struct roster *roster) {
    size_t seats[COUNT(roster->copies)] = {0}, wanted = 1;
    for (size_t i = 0; i < roster->copy_count; i++)
        wanted += seats[i] = seats_of(&roster->copies[i]);
    if (roster->capacity < wanted) {
        roster->capacity = 2 * wanted;
        roster->claims = ARENA_NEW(roster->arena, struct claim, roster->capacity);
    }
    roster->count = 0;
    for (size_t i = 0; i < roster->copy_count; i++)
        read_copy(roster, &roster->copies[i], seats[i]);
}

bool roster_has_ancestor(const struct roster *roster) {
    pid_t ancestors[MOST_ANCESTORS];
    size_t count = process_ancestors(ancestors, COUNT(ancestors));
    for (size_t i = 0; i < roster->copy_count; i++) {
        for (size_t seat = seats_of(&roster->copies[i]); seat--;) {
            pid_t holder = holder_of(&roster->copies[i], seat);
            for (size_t j = 0; j < count; j++)
                if (ancestors[j] == holder)
                    return true;
        }
    }
    return false;
}

void roster_close(struct roster *roster) {
    while (roster->copy_count)
        drop_copy(roster, 0);
}
