#include "wrapper/run/process.h"

#ifndef __linux__

#include <unistd.h>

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

bool process_is_ancestor(pid_t pid) {
    return pid == getppid();
}

struct usage process_usage(void) {
    return (struct usage){0};
}

const char *process_descriptor(struct arena *arena, pid_t pid, int fd) {
    (void)arena;
    (void)pid;
    (void)fd;
    return NULL;
}

bool process_would_gain_privileges(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & (S_ISUID | S_ISGID));
}

#endif
