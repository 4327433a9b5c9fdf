#include "cache/store/corruption.h"

#include "cache/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <lmdb.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

static struct rlimit given_heap; /* Zero unless it has been lowered. */

/* 0 where the system does not say. */
static uint64_t heap_size(void) {
    enum { DATA_FIELD = 6 };
    char text[256] = "", *next = text;
    uint64_t pages = 0;
#ifdef __SANITIZE_ADDRESS__
    int fd = -1; /* Its allocator ends the process at such a limit. */
#else
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
#endif
    bool is_read = fd >= 0 && read_at(fd, text, sizeof text - 1, 0, &(size_t){0});
    close_fd(&fd);
    for (int field = 0; is_read && field < DATA_FIELD; field++)
        pages = strtoull(next, &next, 10);
    return pages * (uint64_t)getpagesize();
}

void corruption_limit_resources(uint64_t file_size, uint64_t growth, void (*on_overrun)(int)) {
    enum {
        LEAST_HEAP = 64 << 20,
        MOST_DIRTIED = 1 << 30,
        LEAST_SECONDS = 10,
        BYTES_PER_SECOND = 8 << 20
    };
    uint64_t work = 4 * growth + (file_size < MOST_DIRTIED ? file_size : MOST_DIRTIED);
    uint64_t in_use = heap_size(), most = in_use + LEAST_HEAP + work;
    struct rlimit limit;
    if (in_use && getrlimit(RLIMIT_DATA, &limit) == 0 && limit.rlim_cur > most) {
        given_heap = limit;
        limit.rlim_cur = most;
        setrlimit(RLIMIT_DATA, &limit);
    }
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_overrun}, NULL);
    struct timeval patience = {(time_t)(LEAST_SECONDS + work / BYTES_PER_SECOND), 0};
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = patience}, NULL);
}

static bool has_memory(uint64_t map_size) {
    enum { AMPLE_HEAP = 256 << 20 };
    if (given_heap.rlim_cur)
        setrlimit(RLIMIT_DATA, &given_heap);
    void *map = mmap(NULL, map_size, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    void *heap = mmap(NULL, AMPLE_HEAP, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (map != MAP_FAILED)
        munmap(map, map_size);
    if (heap != MAP_FAILED)
        munmap(heap, AMPLE_HEAP);
    return map != MAP_FAILED && heap != MAP_FAILED;
}

/* As a write to a damaged page number leaves. */
static bool has_vast_hole(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && status.st_size >> 40 &&
           status.st_size >> 20 > status.st_blocks;
}

static bool may_grow_freely(const char *path) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY &&
           pathconf(path, _PC_FILESIZEBITS) > 32;
}

/* Each of the first two pages has a magic number and then the version. */
static bool versions_differ(const char *path) {
    enum { LARGEST_PAGE = 64 << 10, HEADER_SIZE = 64 };
    static const uint32_t magic = 0xbeefc0de;
    char pages[LARGEST_PAGE + HEADER_SIZE] = "";
    const char *end = pages + sizeof pages - sizeof magic;
    struct stat status;
    int fd = open_regular(AT_FDCWD, path, &status);
    bool is_read = fd >= 0 && read_at(fd, pages, sizeof pages, 0, &(size_t){0});
    close_fd(&fd);
    const char *first = is_read ? memmem(pages, HEADER_SIZE, &magic, sizeof magic) : NULL;
    const char *second =
        first ? memmem(first + 1, (size_t)(end - first - 1), &magic, sizeof magic) : NULL;
    return second && memcmp(first, second, 2 * sizeof magic) != 0;
}

bool corruption_is_found(const char *path, int error, uint64_t map_size) {
    switch (error) {
    case ENOMEM:
        return has_memory(map_size) || has_vast_hole(path);
    case EFBIG:
        return may_grow_freely(path);
    case MDB_VERSION_MISMATCH:
        return versions_differ(path);
    default:
        return false;
    }
}
