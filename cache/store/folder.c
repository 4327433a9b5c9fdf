#include "cache/store/folder.h"

#include "cache/util/clock.h"
#include "cache/util/files.h"
#include "cache/util/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

struct folder folder_at(struct arena *arena, const char *dir, uint64_t max_size) {
    return (struct folder){arena, *dir ? path_join(arena, dir, "v1") : NULL, max_size, false};
}

/* Tells backup tools to pass the folder by. */
static void tag_as_cache(const struct folder *folder) {
    static const char tag[] = "Signature: 8a477f597d28d172789f06886806bc55\n";
    int fd = folder_open(folder, "CACHEDIR.TAG", O_WRONLY | O_CREAT | O_EXCL);
    if (fd >= 0)
        write_all(fd, tag, sizeof tag - 1);
    close_fd(&fd);
}

bool folder_prepare(const struct folder *folder) {
    errno = ENOENT;
    if (!folder->path)
        return false;
    if (access(folder->path, W_OK | X_OK) == 0)
        return true;
    if (errno != ENOENT || !make_directories(folder->arena, folder->path))
        return false;
    tag_as_cache(folder);
    return access(folder->path, W_OK | X_OK) == 0;
}

const char *folder_nearest(const struct folder *folder) {
    const char *path = folder->path;
    struct stat status;
    while (lstat(path, &status) != 0 && path[1])
        path = path_parent(folder->arena, path);
    return path;
}

const char *folder_file(const struct folder *folder, const char *name) {
    return folder->path ? path_join(folder->arena, folder->path, name) : "";
}

int folder_open(const struct folder *folder, const char *name, int flags) {
    return open(folder_file(folder, name), flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
}

uint64_t folder_allowance(const struct folder *folder, unsigned divisor, uint64_t least,
                          uint64_t most) {
    uint64_t size = least;
    while (size < most && 2 * size <= folder->max_size / divisor)
        size *= 2;
    return size;
}

int folder_lock(const struct folder *folder, const char *name, bool exclusive, unsigned wait_ms) {
    enum { FIRST_PAUSE_US = 50, LONGEST_PAUSE_US = 4000 };
    int fd = folder_open(folder, name, exclusive ? O_RDONLY | O_CREAT : O_RDONLY);
    uint64_t deadline = 0, pause = FIRST_PAUSE_US;
    while (fd >= 0 && flock(fd, (exclusive ? LOCK_EX : LOCK_SH) | LOCK_NB) != 0) {
        uint64_t now = clock_steady_ms();
        deadline = deadline ? deadline : now + wait_ms;
        if (errno != EWOULDBLOCK || now >= deadline) {
            close_fd(&fd);
            break;
        }
        clock_sleep_us(pause);
        pause = pause < LONGEST_PAUSE_US ? pause + pause / 2 : pause;
    }
    return fd;
}
