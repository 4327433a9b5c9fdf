#include "cache/store/clones.h"

#include "cache/util/clock.h"
#include "cache/util/os.h"
#include "cache/util/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { SMALLEST = 2 << 20, SHARE_OF_MAX_SIZE = 16 };

struct copy {
    const char *path;
    uint64_t size;
    int64_t used_ns;
};

static uint64_t allowance(const struct folder *folder) {
    return folder->max_size / SHARE_OF_MAX_SIZE;
}

static const char *path_of(const struct folder *folder, struct blob blob) {
    struct arena *arena = folder->arena;
    return folder->path && blob.size >= SMALLEST && blob.size <= allowance(folder)
               ? path_join(arena, folder_file(folder, "clones"), digest_hex(arena, blob.digest))
               : NULL;
}

static int latest_first(const void *a, const void *b) {
    int64_t first = ((const struct copy *)a)->used_ns, second = ((const struct copy *)b)->used_ns;
    return (first < second) - (first > second);
}

static void shrink(const struct folder *folder, uint64_t room) {
    struct arena *arena = folder->arena;
    const char *home = folder_file(folder, "clones");
    struct strvec names;
    if (!folder->path || !read_folder(arena, home, "*", &names))
        return;
    struct copy *copies = ARENA_NEW(arena, struct copy, names.count);
    size_t count = 0;
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(arena, home, names.items[i]);
        struct stat status;
        if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
            copies[count++] = (struct copy){path, (uint64_t)status.st_size,
                                            status.st_mtim.tv_sec * (int64_t)NS_PER_SECOND +
                                                status.st_mtim.tv_nsec};
    }
    qsort(copies, count, sizeof *copies, latest_first);
    for (size_t i = 0; i < count; i++) {
        if (room && copies[i].size <= room)
            room -= copies[i].size;
        else
            unlink(copies[i].path);
    }
    rmdir(home);
}

void clones_trim(const struct folder *folder) {
    shrink(folder, allowance(folder));
}

void clones_clear(const struct folder *folder) {
    shrink(folder, 0);
}

void clones_keep(const struct folder *folder, struct blob blob, int fd) {
    const char *path = folder->read_only ? NULL : path_of(folder, blob);
    if (!path || (mkdir(path_parent(folder->arena, path), 0777) != 0 && errno != EEXIST))
        return;
    int copy = os_clone(fd, path, 0666);
    close_fd(&copy);
    clones_trim(folder);
}

int clones_begin(const struct folder *folder, struct blob blob, const char *destination,
                 mode_t mode, struct atomic_file **file) {
    const char *path = path_of(folder, blob);
    struct stat status;
    struct digest digest;
    int copy = path ? open_regular(AT_FDCWD, path, &status) : -1;
    int fd = copy < 0 ? -1 : atomic_file_clone(folder->arena, copy, destination, mode, file);
    if (fd >= 0 && !(digest_file(fd, &digest) && digest_equal(digest, blob.digest))) {
        atomic_file_end(*file);
        close_fd(&fd);
        if (!folder->read_only)
            unlink(path);
    }
    if (fd < 0)
        *file = NULL;
    else if (!folder->read_only)
        futimens(copy, NULL);
    close_fd(&copy);
    return fd;
}
