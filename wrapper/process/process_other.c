#include "wrapper/process/process.h"

#ifndef __linux__

#include "cache/util/clock.h"

#include <signal.h>
#include <sys/param.h>
#include <unistd.h>
#ifdef __APPLE__
#include <libproc.h>
#include <mach/mach_time.h>
#include <sys/proc.h>
#endif

enum { MOST_PROCESSES = 1024 };

/* Descendants, parents first. One whose parent has ended is lost from sight. */
struct tree {
    pid_t members[MOST_PROCESSES];
    size_t count;
};

#ifdef __APPLE__

static void add_children(struct tree *tree, pid_t parent) {
    int room = (int)((MOST_PROCESSES - tree->count) * sizeof(pid_t));
    int size =
        room ? proc_listpids(PROC_PPID_ONLY, (uint32_t)parent, tree->members + tree->count, room)
             : 0;
    tree->count += size > 0 ? (size_t)size / sizeof(pid_t) : 0;
}

/* The footprint counts the pages that the system has compressed, which the process will want back.
 */
static void add_usage(struct usage *usage, pid_t pid) {
    struct proc_taskallinfo info;
    struct rusage_info_v0 resources = {0};
    mach_timebase_info_data_t unit = {1, 1};
    if (proc_pidinfo(pid, PROC_PIDTASKALLINFO, 0, &info, sizeof info) <= 0)
        return;
    (void)proc_pid_rusage(pid, RUSAGE_INFO_V0, (rusage_info_t *)&resources);
    mach_timebase_info(&unit);
    uint64_t time = info.ptinfo.pti_total_user + info.ptinfo.pti_total_system;
    usage->memory += MAX(info.ptinfo.pti_resident_size, resources.ri_phys_footprint);
    usage->processor_ms += time * unit.numer / unit.denom / NS_PER_MS;
    usage->any_stopped |= info.pbsd.pbi_status == SSTOP;
    usage->any_active |= info.ptinfo.pti_numrunning > 0;
    usage->is_known = true;
}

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

#else

static void add_children(struct tree *tree, pid_t parent) {
    (void)tree;
    (void)parent;
}

static void add_usage(struct usage *usage, pid_t pid) {
    (void)usage;
    (void)pid;
}

size_t process_ancestors(pid_t *ancestors, size_t room) {
    if (room)
        ancestors[0] = getppid();
    return room > 0;
}

#endif

static void find_below(struct tree *tree, pid_t top) {
    tree->count = 0;
    add_children(tree, top);
    for (size_t i = 0; i < tree->count; i++)
        add_children(tree, tree->members[i]);
}

static bool signal_below(struct tree *tree, pid_t top, int signal_number) {
    bool any = false;
    find_below(tree, top);
    for (size_t i = 0; i < tree->count; i++)
        any |= tree->members[i] > 0 && kill(tree->members[i], signal_number) == 0;
    return any;
}

void process_adopt_orphans(void) {
}

bool process_signal_descendants(int signal_number) {
    struct tree tree;
    return signal_below(&tree, getpid(), signal_number);
}

void process_stop(struct stopped_processes *stopped, pid_t child) {
    struct tree tree;
    if (!signal_below(&tree, child, SIGSTOP))
        return;
    stopped->count = MIN(tree.count, COUNT(stopped->items));
    for (size_t i = 0; i < stopped->count; i++)
        stopped->items[i].pid = tree.members[i];
}

void process_continue(struct stopped_processes *stopped, pid_t child) {
    struct tree tree;
    signal_below(&tree, child, SIGCONT);
    for (; stopped->count; stopped->count--)
        if (stopped->items[stopped->count - 1].pid > 0)
            kill((pid_t)stopped->items[stopped->count - 1].pid, SIGCONT);
}

struct usage process_usage(void) {
    struct tree tree;
    struct usage usage = {0};
    find_below(&tree, getpid());
    for (size_t i = 0; i < tree.count; i++)
        add_usage(&usage, tree.members[i]);
    return usage;
}

bool process_any_stopped(void) {
    return process_usage().any_stopped;
}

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
