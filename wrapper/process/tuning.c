#include "wrapper/process/tuning.h"

#include "cache/util/paths.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

extern char **environ;

/* glibc ignores any that it does not know, and other C libraries ignore them all. In order: use
 * huge pages; grow the heap by 4 MiB at a time, and keep what is freed; take blocks of up to 32 MiB
 * from there, which is as far as glibc would go by itself; and keep more small blocks for quick
 * reuse. */
static const char tunables[] =
    "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=4194304"
    ":glibc.malloc.trim_threshold=33554432"
    ":glibc.malloc.mmap_threshold=33554432:glibc.malloc.tcache_count=1000";

uint64_t tuning_extra_bytes(bool links) {
    enum { FOR_A_STEP = 64 << 20, FOR_A_THREAD = 4 << 20 };
    long threads = links ? sysconf(_SC_NPROCESSORS_ONLN) : 0;
    return FOR_A_STEP + (threads > 0 ? (uint64_t)threads * FOR_A_THREAD : 0);
}

bool tuning_is_unlimited(void) {
    const int resources[] = {RLIMIT_AS, RLIMIT_DATA, RLIMIT_FSIZE};
    struct rlimit limit;
    for (size_t i = 0; i < COUNT(resources); i++)
        if (getrlimit(resources[i], &limit) != 0 || limit.rlim_cur != RLIM_INFINITY)
            return false;
    return true;
}

void tuning_set_variable(struct arena *arena) {
    const char *own = getenv("GLIBC_TUNABLES");
    for (char **variable = environ; *variable; variable++)
        if (after_prefix(*variable, "MALLOC_") && !after_prefix(*variable, "MALLOC_ARENA_"))
            return;
    if (!own)
        putenv((char *)tunables);
    else if (!strstr(own, "glibc.malloc."))
        putenv(arena_format(arena, "%s:%s", tunables, own));
}

const char *tuning_undo_variable(const char *variable) {
    for (char **own = environ; after_prefix(variable, tunables); own++)
        if (!*own || after_prefix(*own, "GLIBC_TUNABLES="))
            return *own;
    return variable;
}
