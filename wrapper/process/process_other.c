#include "wrapper/process/process.h"

#ifndef __linux__

#include "cache/util/clock.h"

#include <unistd.h>
#ifdef __APPLE__
#include <libproc.h>
#include <mach/mach_time.h>
#include <sys/proc.h>
#endif

/* Here only the compiler itself is signalled, as when it runs bare. */

void process_adopt_orphans(void) {
}

void process_signal_descendants(int signal_number, pid_t spared) {
    (void)signal_number;
    (void)spared;
}

bool process_any_stopped(void) {
    return false;
}

#ifdef __APPLE__

size_t process_ancestors(pid_t *ancestors, size_t room) {
    struct proc_bsdshortinfo info = {.pbsi_ppid = (uint32_t)getppid()};
    size_t count = 0;
    while (count < room && info.pbsi_ppid > 1) {
        ancestors[count] = (pid_t)info.pbsi_ppid;
        if (proc_pidinfo(ancestors[count++], PROC_PIDT_SHORTBSDINFO, 0, &info, sizeof info) <= 0)
            break;
    }
    return count;
}

struct usage process_usage(void) {
    enum { MOST_PROCESSES = 1024 };
    pid_t family[MOST_PROCESSES] = {getpid()};
    struct usage usage = {0};
    mach_timebase_info_data_t unit = {1, 1};
    mach_timebase_info(&unit);
    for (int i = 0, count = 1; i < count; i++) {
        struct proc_taskallinfo info;
        int room = (MOST_PROCESSES - count) * (int)sizeof *family;
        int size =
            room ? proc_listpids(PROC_PPID_ONLY, (uint32_t)family[i], family + count, room) : 0;
        count += size > 0 ? size / (int)sizeof *family : 0;
        if (!i || proc_pidinfo(family[i], PROC_PIDTASKALLINFO, 0, &info, sizeof info) <= 0)
            continue;
        uint64_t time = info.ptinfo.pti_total_user + info.ptinfo.pti_total_system;
        usage.memory += info.ptinfo.pti_resident_size;
        usage.processor_ms += time * unit.numer / unit.denom / NS_PER_MS;
        usage.any_stopped |= info.pbsd.pbi_status == SSTOP;
        usage.any_active |= info.ptinfo.pti_numrunning > 0;
        usage.is_known = true;
    }
    return usage;
}

#else

size_t process_ancestors(pid_t *ancestors, size_t room) {
    if (room)
        ancestors[0] = getppid();
    return room > 0;
}

struct usage process_usage(void) {
    return (struct usage){0};
}

#endif

const char *process_descriptor(struct arena *arena, pid_t pid, int fd) {
    (void)arena;
    (void)pid;
    (void)fd;
    return NULL;
}

void process_describe_affinity(struct buffer *into) {
    (void)into;
}

#endif
