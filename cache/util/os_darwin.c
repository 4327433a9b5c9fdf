#include "cache/util/os.h"

#ifdef __APPLE__

#include "cache/util/digest.h"
#include "cache/util/files.h"
#include "cache/util/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mach-o/dyld.h>
#include <mach/mach.h>
#include <sys/attr.h>
#include <sys/clonefile.h>
#include <sys/mount.h>
#include <sys/sysctl.h>
#include <unistd.h>

/* zig's headers for macOS lack this one. */
#if __has_include(<sys/xattr.h>)
#include <sys/xattr.h>
#else
ssize_t getxattr(const char *, const char *, void *, size_t, uint32_t, int);
int setxattr(const char *, const char *, const void *, size_t, uint32_t, int);
#endif

const char *os_invoked_path(struct arena *arena) {
    uint32_t size = PATH_MAX;
    char *path = arena_alloc(arena, size);
    return _NSGetExecutablePath(path, &size) == 0 ? path : NULL;
}

int os_memory_file(void) {
    return -1;
}

int os_create_unnamed(const char *folder, unsigned mode) {
    (void)folder;
    (void)mode;
    return -1;
}

bool os_link_unnamed(int fd, const char *path) {
    (void)fd;
    (void)path;
    errno = ENOTSUP;
    return false;
}

/* A clone starts with the mode and the times of its source. */
int os_clone(int from, const char *path, unsigned mode) {
    if (fclonefileat(from, AT_FDCWD, path, CLONE_NOOWNERCOPY) != 0)
        return -1;
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fchmod(fd, (mode_t)mode & ~current_umask()) != 0 || futimens(fd, NULL) != 0) {
        unlink(path);
        close_fd(&fd);
    }
    return fd;
}

uint64_t os_other_spelling(int directory, const char *path) {
    struct attrlist wanted = {.bitmapcount = ATTR_BIT_MAP_COUNT, .commonattr = ATTR_CMN_NAME};
    struct {
        uint32_t size;
        attrreference_t name;
        char text[3 * NAME_MAX + 1];
    } got;
    if (getattrlistat(directory, path, &wanted, &got, sizeof got, FSOPT_NOFOLLOW) != 0)
        return 0;
    const char *real = (const char *)&got.name + got.name.attr_dataoffset, *typed = path_name(path);
    /* A path may end in "..", and a file with several links gives any of its names. */
    return strcmp(real, typed) != 0 && !strcasecmp(real, typed) ? hash_of(real, strlen(real), 0)
                                                                : 0;
}

bool os_tells_spelling(void) {
    return true;
}

struct bytes os_get_attribute(struct arena *arena, const char *path, const char *name) {
    ssize_t size = getxattr(path, name, NULL, 0, 0, 0);
    char *value = arena_alloc(arena, size > 0 ? (size_t)size : 1);
    size = size > 0 ? getxattr(path, name, value, (size_t)size, 0, 0) : 0;
    return (struct bytes){value, size > 0 ? (size_t)size : 0};
}

bool os_set_attribute(const char *path, const char *name, struct bytes value) {
    return setxattr(path, name, value.data, value.size, 0, 0) == 0;
}

bool os_is_network_folder(const char *path) {
    struct statfs system;
    return statfs(path, &system) == 0 && !(system.f_flags & MNT_LOCAL);
}

bool os_may_be_shared_folder(const char *path) {
    return os_is_network_folder(path);
}

int os_open_directory(const char *path) {
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void os_describe_processor(struct buffer *into) {
    static const char *const names[] = {"machdep.cpu.brand_string", "hw.cpufamily",
                                        "machdep.cpu.features", "machdep.cpu.leaf7_features"};
    for (size_t i = 0; i < COUNT(names); i++) {
        char value[1024];
        size_t size = sizeof value;
        if (sysctlbyname(names[i], value, &size, NULL, 0) == 0)
            buffer_add(into, value, size);
    }
}

unsigned os_count_cores(void) {
    int count = 1;
    size_t size = sizeof count;
    (void)sysctlbyname("hw.activecpu", &count, &size, NULL, 0);
    return count > 0 ? (unsigned)count : 1;
}

/* The values of DISPATCH_MEMORYPRESSURE_NORMAL and its kin. */
enum { PRESSURE_NORMAL = 1, PRESSURE_WARNING = 2, PRESSURE_CRITICAL = 4 };

static int pressure_level(void) {
    int level = PRESSURE_NORMAL;
    size_t size = sizeof level;
    (void)sysctlbyname("kern.memorystatus_vm_pressure_level", &level, &size, NULL, 0);
    return level;
}

/* Inactive pages can be had by dropping or compressing them, until the system warns that it is
 * short of room for that. kern.memorystatus_level would count active pages as free too. */
bool os_read_memory(struct os_memory *memory) {
    vm_statistics64_data_t pages;
    mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
    size_t size = sizeof memory->machine.total;
    *memory = (struct os_memory){0};
    mach_port_t host = mach_host_self();
    bool is_read =
        sysctlbyname("hw.memsize", &memory->machine.total, &size, NULL, 0) == 0 &&
        host_statistics64(host, HOST_VM_INFO64, (host_info64_t)&pages, &count) == KERN_SUCCESS;
    mach_port_deallocate(mach_task_self(), host);
    if (!is_read)
        return false;
    uint64_t inactive = pages.inactive_count / (pressure_level() >= PRESSURE_WARNING ? 2 : 1);
    memory->machine.available = (pages.free_count + inactive) * vm_kernel_page_size;
    return true;
}

/* A small Mac can stay at the warning level all day, and still get work done. */
bool os_has_memory_pressure(const struct os_memory *memory, struct os_pressure *previous) {
    (void)memory;
    (void)previous;
    return pressure_level() >= PRESSURE_CRITICAL;
}

const char *os_shared_folder(void) {
    return "/private/tmp";
}

#endif
