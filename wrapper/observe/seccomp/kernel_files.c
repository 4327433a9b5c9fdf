#include "wrapper/observe/seccomp/kernel_files.h"

#include "cache/util/paths.h"

/* The first row that matches applies. Known programs read the ignored files only to size their
 * heaps and thread pools, or to find their own parts. */
static const struct kernel_file kernel_files[] = {
    {"/dev/fd/* /dev/std* /proc/self/fd/*", KERNEL_DESCRIPTOR, HIDDEN_KERNEL},
    {"/dev/urandom", KERNEL_SEED, HIDDEN_KERNEL},
    {"/dev/tty", KERNEL_TERMINAL, HIDDEN_KERNEL},
    {"/proc/self/environ", KERNEL_ENVIRONMENT, HIDDEN_NONE},
    {"/proc/cpuinfo", KERNEL_PROCESSOR, HIDDEN_CORES},
    {"/sys/devices/system/cpu /sys/devices/system/cpu/online /sys/devices/system/cpu/possible",
     KERNEL_IGNORED, HIDDEN_CORES},
    {"/proc/filesystems /proc/mounts /proc/self/maps /proc/self/exe /proc/self/cmdline "
     "/proc/self/fd /proc/sys/crypto/* /proc/sys/kernel/ngroups_max /sys/fs/selinux*",
     KERNEL_IGNORED, HIDDEN_NONE},
    {"/proc/meminfo /proc/stat /proc/sys/vm/* /proc/self/stat /proc/self/statm /proc/self/status "
     "/proc/self/cgroup /proc/self/mountinfo /proc/self/mounts /proc/self/auxv "
     "/sys/devices/system/* /sys/fs/cgroup/* /sys/kernel/mm/* /dev/zero",
     KERNEL_IGNORED, HIDDEN_KERNEL},
    {NULL, KERNEL_OTHER, HIDDEN_KERNEL},
};

bool is_kernel_path(const char *path) {
    return path_below(path, "/proc") || path_below(path, "/sys") ||
           (path_below(path, "/dev") &&
            matches_any(path, "/dev/fd /dev/fd/* /dev/std* /dev/tty /dev/zero "
                              "/dev/random /dev/urandom"));
}

const struct kernel_file *kernel_file_at(const char *path) {
    const struct kernel_file *file = kernel_files;
    while (file->patterns && !matches_any(path, file->patterns))
        file++;
    return file;
}
