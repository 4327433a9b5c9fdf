#include "cache/util/os.h"

#ifdef __linux__

#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "cache/util/strvec.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

const char *os_invoked_path(struct arena *arena) {
    (void)arena;
    return (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
}

int os_memory_file(void) {
    return memfd_create("ccshim", MFD_CLOEXEC);
}

int os_create_unnamed(const char *folder, unsigned mode) {
    return access("/proc/self/fd", X_OK) == 0 ? open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode)
                                              : -1;
}

bool os_link_unnamed(int fd, const char *path) {
    char link[64];
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

int os_clone(int from, const char *path, unsigned mode) {
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd >= 0 && ioctl(fd, FICLONE, from) != 0) {
        unlink(path);
        close_fd(&fd);
    }
    return fd;
}

uint64_t os_other_spelling(int directory, const char *path) {
    (void)directory;
    (void)path;
    return 0;
}

bool os_tells_spelling(void) {
    return false;
}

struct bytes os_get_attribute(struct arena *arena, const char *path, const char *name) {
    ssize_t size = getxattr(path, name, NULL, 0);
    char *value = arena_alloc(arena, size > 0 ? (size_t)size : 1);
    size = size > 0 ? getxattr(path, name, value, (size_t)size) : 0;
    return (struct bytes){value, size > 0 ? (size_t)size : 0};
}

bool os_set_attribute(const char *path, const char *name, struct bytes value) {
    return setxattr(path, name, value.data, value.size, 0) == 0;
}

static bool is_on_one_of(const char *path, const uint32_t *kinds, size_t count) {
    struct statfs system;
    if (statfs(path, &system) != 0)
        return false;
    for (size_t i = 0; i < count; i++)
        if ((uint32_t)system.f_type == kinds[i])
            return true;
    return false;
}

static const uint32_t shared_kinds[] = {
    0x6969 /* NFS */,
    0x517b /* SMB */,
    0xff534d42 /* CIFS */,
    0xfe534d42 /* SMB2 */,
    0x5346414f /* AFS */,
    0x00c36400 /* Ceph */,
    0x47504653 /* GPFS */,
    0x0bd00bd0 /* Lustre */,
    0x01021997 /* 9P */,
    /* The rest are only avoided. */
    0x6b414653 /* kAFS */,
    0x19830326 /* BeeGFS */,
    0xaad7aaea /* PanFS */,
    0x18031977 /* Weka */,
    0x20030528 /* OrangeFS */,
};
enum { REFUSED_KIND_COUNT = 9 };

bool os_is_network_folder(const char *path) {
    return is_on_one_of(path, shared_kinds, REFUSED_KIND_COUNT);
}

bool os_may_be_shared_folder(const char *path) {
    return is_on_one_of(path, shared_kinds, COUNT(shared_kinds));
}

int os_open_directory(const char *path) {
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

void os_describe_processor(struct buffer *into) {
    unsigned long features[] = {getauxval(AT_HWCAP), getauxval(AT_HWCAP2)};
    buffer_add(into, features, sizeof features);

    /* The first processor's entry, less the lines that vary from moment to moment. */
    enum { ENTRY_LIMIT = 8192 };
    char *text = arena_alloc(into->arena, ENTRY_LIMIT + 1);
    size_t size;
    int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read_at(fd, text, ENTRY_LIMIT, 0, &size)) {
        struct strvec lines = strvec_split(into->arena, text, '\n');
        for (size_t i = 0; i < lines.count && *lines.items[i]; i++)
            if (matches_any(lines.items[i], "vendor_id* *family* model* stepping* cache* flags* "
                                            "Features* CPU* isa* uarch* cpu\t* revision*"))
                buffer_add_text(into, lines.items[i]);
    }
    close_fd(&fd);
}

#endif
