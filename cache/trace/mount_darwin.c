#include "cache/trace/mount.h"

#ifdef __APPLE__

#include "cache/util/digest.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/sysctl.h>
#include <unistd.h>

enum { MOST_MOUNTS = 64 };

/* The system volume is sealed, and is replaced only by a restart. */
static uint64_t boot_id(void) {
    char id[64];
    size_t size = sizeof id;
    return sysctlbyname("kern.bootsessionuuid", id, &size, NULL, 0) == 0 ? hash_of(id, size, 0) | 1
                                                                         : 0;
}

static bool is_apfs(dev_t device) {
    static struct statfs mounts[MOST_MOUNTS];
    static int count;
    if (!count)
        count = getfsstat(mounts, sizeof mounts, MNT_NOWAIT);
    for (int i = 0; i < count && i < MOST_MOUNTS; i++)
        if (mounts[i].f_fsid.val[0] == device)
            return !strcmp(mounts[i].f_fstypename, "apfs");
    return false;
}

static uint64_t scope_of(const struct stat *status) {
    static struct stat root;
    static uint64_t boot;
    if (status->st_ctim.tv_nsec)
        return is_apfs(status->st_dev) ? hash_of(&status->st_dev, sizeof(dev_t), 0) | 1 : 0;
    /* Whole seconds come from the builder of an image, which can give them again. */
    if (!boot && stat("/", &root) == 0 && is_apfs(root.st_dev))
        boot = boot_id();
    return status->st_dev == root.st_dev ? boot : 0;
}

bool mount_stat(struct memo *memo, int directory, const char *name, int flags, struct stat *status,
                uint64_t *scope) {
    (void)memo;
    *scope = 0;
    if ((*name ? fstatat(directory, name, status, flags) : fstat(directory, status)) != 0)
        return false;
    *scope = scope_of(status);
    return true;
}

bool mount_dates_writes(int fd, const struct stat *status) {
    return !status->st_ctim.tv_nsec || fsync(fd) == 0;
}

#endif
