#include "wrapper/step/ancestor.h"

#ifndef __linux__

#ifdef __APPLE__
#include <libproc.h>
#endif

bool ancestor_read(long pid, struct ancestor *ancestor) {
    *ancestor = (struct ancestor){.pid = pid};
#ifdef __APPLE__
    struct proc_bsdinfo info;
    if (proc_pidinfo((int)ancestor->pid, PROC_PIDTBSDINFO, 0, &info, sizeof info) <= 0)
        return false;
    ancestor->parent = info.pbi_ppid;
    ancestor->started = info.pbi_start_tvsec;
    ancestor->has_terminal = info.pbi_flags & PROC_FLAG_CONTROLT;
    ancestor->is_fork = !(info.pbi_flags & PROC_FLAG_EXEC);
    memcpy(ancestor->name, info.pbi_comm, sizeof ancestor->name - 1);
#endif
    return true;
}

struct strvec ancestor_list(struct arena *arena, long pid, const char *name) {
    (void)name;
    (void)arena;
    (void)pid;
    return (struct strvec){0};
}

bool ancestor_keeps_errors(long pid) {
    (void)pid;
    return true;
}

bool peek_at_pipe(char *text, size_t room, size_t *size) {
    (void)text;
    (void)room;
    *size = 0;
    return false;
}

#endif
