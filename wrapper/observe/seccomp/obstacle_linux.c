#include "wrapper/observe/seccomp/obstacle.h"

#ifdef __linux__

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <string.h>
#include <sys/klog.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

/* A process can be under only one. A filter cannot be removed, so a child tries. */
static bool is_taken(void) {
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        _exit(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
              syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                      &(struct sock_fprog){1, &allow}) < 0 &&
              errno == EBUSY);
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) &&
           WEXITSTATUS(status);
}

/* It pretends to be Linux everywhere but in the first line of its log. */
static bool is_gvisor(void) {
    enum { READ_ALL = 3 };
    char log[4096] = "";
    return klogctl(READ_ALL, log, sizeof log - 1) > 0 && strstr(log, "Starting gVisor");
}

enum listener_obstacle find_listener_obstacle(void) {
    struct utsname names;
    if (!is_taken())
        return is_gvisor() ? LISTENER_LACKING_IN_GVISOR : LISTENER_REFUSED;
    return uname(&names) == 0 && strcasestr(names.release, "microsoft") ? LISTENER_TAKEN_BY_WSL
                                                                        : LISTENER_TAKEN;
}

#endif
