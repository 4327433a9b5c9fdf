/* A ctime with nanoseconds on a local disk was read from the kernel's clock, and no other version
 * of the file will get it. Other times may come from the builder of an image, which gives them
 * again to the next image, so they count only until the file system is unmounted. */
#include "cache/trace/mount.h"

#ifdef __linux__

#include "cache/util/clock.h"
#include "cache/util/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fiemap.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

/* Older headers lack these, or clash over them. */
enum { MOUNT_ID_OFFSET = 0x90, HAS_MOUNT_ID = 0x1000, HAS_UNIQUE_MOUNT_ID = 0x4000 };
#define IOCTL_FIEMAP _IOWR('f', 11, struct fiemap)

enum { LOOP_MAJOR = 7, NBD_MAJOR = 43, MOUNTS_KEPT = 16 };

enum family {
    UNTRUSTED, /* FUSE, network file systems, FAT, and whatever is not listed. */
    DISK,
    MEMORY, /* A write through a mapping moves no time, so only folders and links are trusted. */
    IMAGE,
    OVERLAY,
};

static const struct type {
    uint32_t magic;
    enum family family;
    const char *in_sysfs; /* The folder of /sys/fs that lists the mounted devices. */
} types[] = {
    {0x0000ef53, DISK, "ext4"},   {0x58465342, DISK, "xfs"},
    {0xf2f52010, DISK, "f2fs"},   {0x9123683e, DISK, NULL},  /* btrfs */
    {0x2fc12fc1, DISK, NULL},                                /* ZFS */
    {0xca451a4e, DISK, NULL},                                /* bcachefs */
    {0x01021994, MEMORY, NULL},                              /* tmpfs */
    {0x858458f6, MEMORY, NULL},                              /* ramfs */
    {0xe0f5e1e2, IMAGE, "erofs"}, {0x73717368, IMAGE, NULL}, /* squashfs */
    {0x00009660, IMAGE, NULL},                               /* ISO 9660 */
    {0x794c7630, OVERLAY, NULL},  {0, UNTRUSTED, NULL},
};

/* What statx tells beyond stat. */
struct extras {
    uint64_t mount_id;
    bool is_id_unique; /* Until the machine restarts. Before Linux 6.8, ids are reused. */
    bool has_birth_time;
};

struct mount {
    const struct type *type;
    dev_t device;
    uint64_t id;
    bool is_id_unique, forbids_running;
    bool is_foreign_layer; /* Of an overlay, and on another file system than the other layers. */
    bool knows_lifetime;
    uint64_t lifetime, lasting_scope;
};

static const struct type *type_of(const struct statfs *system) {
    const struct type *type = types;
    while (type->magic && type->magic != (uint32_t)system->f_type)
        type++;
    return type;
}

static bool read_status(int directory, const char *name, int flags, struct stat *status,
                        struct extras *extras) {
    const unsigned wanted = STATX_BASIC_STATS | STATX_BTIME | HAS_MOUNT_ID | HAS_UNIQUE_MOUNT_ID;
    static bool lacks_statx;
    struct statx x;
    *extras = (struct extras){0};
    flags |= *name ? 0 : AT_EMPTY_PATH;
    if (lacks_statx ||
        syscall(SYS_statx, directory, name, flags | AT_NO_AUTOMOUNT, wanted, &x) != 0) {
        /* Old container runtimes answer EPERM to a call that they do not know, and an old
         * gVisor answers EINVAL to these flags. */
        if (!lacks_statx && errno != ENOSYS && errno != EPERM && errno != EINVAL)
            return false;
        bool done = fstatat(directory, name, status, flags) == 0;
        lacks_statx |= done;
        return done;
    }
    *status =
        (struct stat){.st_dev = makedev(x.stx_dev_major, x.stx_dev_minor),
                      .st_rdev = makedev(x.stx_rdev_major, x.stx_rdev_minor),
                      .st_ino = x.stx_ino,
                      .st_mode = x.stx_mode,
                      .st_nlink = x.stx_nlink,
                      .st_uid = x.stx_uid,
                      .st_gid = x.stx_gid,
                      .st_size = (off_t)x.stx_size,
                      .st_mtim = {.tv_sec = x.stx_mtime.tv_sec, .tv_nsec = x.stx_mtime.tv_nsec},
                      .st_ctim = {.tv_sec = x.stx_ctime.tv_sec, .tv_nsec = x.stx_ctime.tv_nsec}};
    if (x.stx_mask & (HAS_MOUNT_ID | HAS_UNIQUE_MOUNT_ID))
        memcpy(&extras->mount_id, (const char *)&x + MOUNT_ID_OFFSET, sizeof extras->mount_id);
    extras->is_id_unique = x.stx_mask & HAS_UNIQUE_MOUNT_ID;
    extras->has_birth_time = x.stx_mask & STATX_BTIME;
    return true;
}

static bool read_line(const char *path, char *text, size_t room) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, room - 1);
    close_fd(&fd);
    text[size < 0 ? 0 : size] = '\0';
    return size > 0;
}

static bool read_link(const char *path, char target[static PATH_MAX]) {
    ssize_t size = readlink(path, target, PATH_MAX - 1);
    target[size < 0 ? 0 : size] = '\0';
    return size > 0;
}

static uint64_t boot_id(void) {
    static uint64_t id;
    char text[64];
    if (!id && read_line("/proc/sys/kernel/random/boot_id", text, sizeof text))
        id = hash_of(text, strlen(text), 0) | 1;
    return id;
}

/* Functions with a PATH_MAX buffer are not inlined, which would cost each hit a page of stack.
 *
 * A device's folder in /sys/fs gets a new inode number each time that the device is mounted. Unlike
 * a mount's id it is the same in every namespace, and Bazel makes one for each action. */
__attribute__((noinline)) static uint64_t superblock_id(const struct mount *mount) {
    char path[PATH_MAX], device[PATH_MAX];
    struct stat status;
    if (!mount->type->in_sysfs)
        return 0;
    (void)snprintf(path, sizeof path, "/sys/dev/block/%u:%u", major(mount->device),
                   minor(mount->device));
    if (!read_link(path, device))
        return 0;
    (void)snprintf(path, sizeof path, "/sys/fs/%s/%s", mount->type->in_sysfs, path_name(device));
    return stat(path, &status) == 0 ? hash_mix('s', status.st_ino) : 0;
}

/* The root of a machine or a container stays mounted for as long as its first process lives. */
static uint64_t first_process_id(const struct mount *mount) {
    enum { FIELDS_BEFORE_START_TIME = 20 }; /* After the process's name. */
    char text[1024];
    struct stat root, namespace;
    if (stat("/proc/1/root", &root) != 0 || root.st_dev != mount->device ||
        stat("/proc/1/ns/pid", &namespace) != 0 || !read_line("/proc/1/stat", text, sizeof text))
        return 0;
    const char *field = strrchr(text, ')');
    for (int i = 0; field && i < FIELDS_BEFORE_START_TIME; i++)
        field = strchr(field + 1, ' ');
    return field ? hash_of(field, strcspn(field + 1, " ") + 1, namespace.st_ino) | 1 : 0;
}

/* When the machine started by its present clock, to the nanosecond; or 0. It tells one boot from
 * another with no system call, but also changes when the clock is set. */
static uint64_t boot_time(void) {
    struct timespec before, wall, after;
    if (clock_gettime(CLOCK_MONOTONIC_COARSE, &before) != 0 ||
        clock_gettime(CLOCK_REALTIME_COARSE, &wall) != 0 ||
        clock_gettime(CLOCK_MONOTONIC_COARSE, &after) != 0 || before.tv_nsec != after.tv_nsec)
        return 0;
    return (uint64_t)(wall.tv_sec - before.tv_sec) * NS_PER_SECOND +
           (uint64_t)(wall.tv_nsec - before.tv_nsec);
}

/* A number that no earlier or later mounting of the device shares, or 0 if there is none. */
static uint64_t lifetime_of(struct memo *memo, struct mount *mount) {
    if (mount->knows_lifetime)
        return mount->lifetime;
    mount->knows_lifetime = true;
    const uint64_t name[] = {boot_time(), mount->id, mount->device};
    struct bytes key = VARIABLE_BYTES(name);
    /* Asking /proc and /sys would add 3% to a hit. A clock that was never set shows whole seconds
     * here, and may show the same after each boot. */
    bool uses_memo = memo && mount->is_id_unique && name[0] % NS_PER_SECOND;
    if (uses_memo && memo_get(memo, MEMO_MOUNT, key, &mount->lifetime, sizeof mount->lifetime))
        return mount->lifetime;
    uint64_t id = superblock_id(mount);
    if (!id)
        id = mount->is_id_unique ? hash_mix('m', mount->id) : first_process_id(mount);
    mount->lifetime = id && boot_id() ? hash_mix(hash_mix(boot_id(), id), mount->device) : 0;
    if (uses_memo && mount->lifetime)
        memo_put(memo, MEMO_MOUNT, key, &mount->lifetime, sizeof mount->lifetime);
    return mount->lifetime;
}

/* Where an overlay's layers lie on several file systems, a file has another device than its
 * folder. */
__attribute__((noinline)) static bool has_device_of_folder(int directory, const char *name,
                                                           int flags, dev_t device) {
    char link[64], path[PATH_MAX];
    struct stat folder;
    if (stat("/", &folder) == 0 && folder.st_dev == device)
        return true;
    int fd = *name ? openat(directory, name, O_PATH | O_CLOEXEC | (flags ? O_NOFOLLOW : 0)) : -1;
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", *name ? fd : directory);
    char *slash = read_link(link, path) ? strrchr(path, '/') : NULL;
    close_fd(&fd);
    if (slash)
        slash[1] = '\0';
    return slash && stat(path, &folder) == 0 && folder.st_dev == device;
}

static bool read_system(int directory, const char *name, bool is_link, struct statfs *system) {
    if (!*name)
        return fstatfs(directory, system) == 0;
    if (directory == AT_FDCWD && !is_link)
        return statfs(name, system) == 0;
    int fd = openat(directory, name, O_PATH | O_CLOEXEC | (is_link ? O_NOFOLLOW : 0));
    bool done = fd >= 0 && fstatfs(fd, system) == 0;
    close_fd(&fd);
    return done;
}

static struct mount *find_mount(int directory, const char *name, int flags,
                                const struct stat *status, const struct extras *extras) {
    static struct mount kept[MOUNTS_KEPT];
    static size_t count;
    for (size_t i = 0; i < count && i < MOUNTS_KEPT; i++)
        if (kept[i].device == status->st_dev && kept[i].id == extras->mount_id)
            return &kept[i];
    struct statfs system;
    if (!read_system(directory, name, S_ISLNK(status->st_mode), &system))
        return NULL;
    struct mount *mount = &kept[count++ % MOUNTS_KEPT];
    *mount = (struct mount){.type = type_of(&system),
                            .device = status->st_dev,
                            .id = extras->mount_id,
                            .is_id_unique = extras->is_id_unique,
                            .forbids_running = system.f_flags & ST_NOEXEC};
    bool is_overlay = mount->type->family == OVERLAY;
    /* Each container of an image sees the same inodes under another device. */
    mount->lasting_scope = hash_mix(mount->type->magic, is_overlay ? 0 : mount->device);
    mount->is_foreign_layer = is_overlay && !S_ISDIR(status->st_mode) &&
                              !has_device_of_folder(directory, name, flags, status->st_dev);
    return mount;
}

/* An overlay shows a file's inode as it is in its layer. Images and FUSE have no birth times. With
 * the xino option, the top of the inode number tells a layer on another file system. A folder that
 * is merged from several layers has a link count of 1, and the times of the top one alone. */
static bool is_from_one_local_layer(const struct mount *mount, const struct stat *status,
                                    const struct extras *extras) {
    enum { XINO_SHIFT = 48 };
    return extras->has_birth_time && !mount->is_foreign_layer &&
           !((uint64_t)status->st_ino >> XINO_SHIFT) &&
           (!S_ISDIR(status->st_mode) || status->st_nlink > 1);
}

/* Such a file can be edited while it is not mounted. */
static bool is_backed_by_file(dev_t device) {
    return major(device) == LOOP_MAJOR || major(device) == NBD_MAJOR;
}

static uint64_t scope_of(struct memo *memo, struct mount *mount, const struct stat *status,
                         const struct extras *extras) {
    bool is_dated_by_kernel = status->st_ctim.tv_nsec;
    switch (mount->type->family) {
    case DISK:
        return is_dated_by_kernel && !is_backed_by_file(mount->device) ? mount->lasting_scope
                                                                       : lifetime_of(memo, mount);
    case MEMORY:
        return S_ISREG(status->st_mode) ? 0 : mount->lasting_scope;
    case IMAGE:
        return lifetime_of(memo, mount);
    case OVERLAY:
        return is_dated_by_kernel && is_from_one_local_layer(mount, status, extras)
                   ? mount->lasting_scope
                   : lifetime_of(memo, mount);
    case UNTRUSTED:
        break;
    }
    return 0;
}

bool mount_stat(struct memo *memo, int directory, const char *name, int flags, struct stat *status,
                uint64_t *scope) {
    struct extras extras;
    *scope = 0;
    if (!read_status(directory, name, flags, status, &extras))
        return false;
    struct mount *mount = find_mount(directory, name, flags, status, &extras);
    uint64_t found = mount ? scope_of(memo, mount, status, &extras) : 0;
    *scope = found ? found ^ (uint64_t)mount->forbids_running << 1 : 0;
    return true;
}

/* A mapping's first write to a page moves the ctime, and its later ones do not until the page has
 * been flushed. So either nobody may have the file open for writing, or it must be flushed now. */
static bool disk_dates_writes(int fd) {
    /* Only the owner gets a lease. A writer that arrives meanwhile sends a signal, and SIGURG is
     * ignored where the usual SIGIO would be fatal. */
    if (fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) == 0)
        return fcntl(fd, F_SETLEASE, F_UNLCK) == 0;
    return errno != EAGAIN && sync_file_range(fd, 0, 0,
                                              SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE |
                                                  SYNC_FILE_RANGE_WAIT_AFTER) == 0;
}

/* Neither a lease nor sync_file_range reaches the file in its layer. FIEMAP does, and flushes it
 * without the cost of fsync. Of the layers that lack it, tmpfs has nanoseconds and images do not.
 */
static bool overlay_dates_writes(int fd, const struct stat *status) {
    struct fiemap request = {.fm_length = 1, .fm_flags = FIEMAP_FLAG_SYNC};
    return ioctl(fd, IOCTL_FIEMAP, &request) == 0 ||
           (errno == EOPNOTSUPP && !status->st_ctim.tv_nsec);
}

bool mount_dates_writes(int fd, const struct stat *status) {
    struct statfs system;
    enum family family = fstatfs(fd, &system) == 0 ? type_of(&system)->family : UNTRUSTED;
    return family == IMAGE || (family == DISK && disk_dates_writes(fd)) ||
           (family == OVERLAY && overlay_dates_writes(fd, status));
}

#endif
