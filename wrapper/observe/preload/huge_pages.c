/* gcc keeps most of its data outside malloc, in mappings of 2 MiB. Making each a huge page saves
 * 511 page faults, and most misses of the TLB. */
#include "wrapper/observe/preload/library.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HUGE_PAGE_SIZE = 2 << 20 };

static long map(long address, long size, int protection, int flags, int fd, long offset) {
    return syscall(SYS_mmap, address, size, (long)protection, (long)flags, (long)fd, offset);
}

/* Linux aligns such a mapping by itself only since 6.7. */
static long align(long start, int protection, int flags) {
    long wide = start % HUGE_PAGE_SIZE ? map(0, 2L * HUGE_PAGE_SIZE, protection, flags, -1, 0) : -1;
    if (wide == -1)
        return start;
    long lead = HUGE_PAGE_SIZE - wide % HUGE_PAGE_SIZE;
    syscall(SYS_munmap, start, (long)HUGE_PAGE_SIZE);
    syscall(SYS_munmap, wide, lead);
    if (lead < HUGE_PAGE_SIZE)
        syscall(SYS_munmap, wide + lead + HUGE_PAGE_SIZE, HUGE_PAGE_SIZE - lead);
    return wide + lead;
}

static long preload_mmap(long address, long size, int protection, int flags, int fd, long offset) {
    long start = map(address, size, protection, flags, fd, offset);
    if (start != -1 && shared && shared->uses_huge_pages && !address && size == HUGE_PAGE_SIZE &&
        protection == (PROT_READ | PROT_WRITE) && flags == (MAP_PRIVATE | MAP_ANONYMOUS)) {
        start = align(start, protection, flags);
        syscall(SYS_madvise, start, size, (long)MADV_HUGEPAGE);
    }
    return start;
}
EXPORT(preload_mmap, mmap);
EXPORT(preload_mmap, mmap64);
