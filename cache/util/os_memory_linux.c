#include "cache/util/os.h"

#ifdef __linux__

#include "cache/util/files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { TEXT_SIZE = 8192 };

/* The names that a version of cgroups uses. */
struct hierarchy {
    const char *mount, *limits[2], *usage, *reclaimable[3];
};

static const struct hierarchy version_1 = {"/sys/fs/cgroup/memory",
                                           {"memory.limit_in_bytes", NULL},
                                           "memory.usage_in_bytes",
                                           {"\ntotal_inactive_file ", "\ntotal_active_file "}};
static const struct hierarchy version_2 = {
    "/sys/fs/cgroup",
    {"memory.max", "memory.high"},
    "memory.current",
    {"\ninactive_file ", "\nactive_file ", "\nslab_reclaimable "}};

/* The file's lines, each after a newline; none if it cannot be read. */
static char *read_lines(const char *folder, const char *name, char text[TEXT_SIZE]) {
    char path[PATH_MAX];
    size_t size = 0;
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = length < (int)sizeof path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0 || !read_at(fd, text + 1, TEXT_SIZE - 2, 0, &size))
        size = 0;
    close_fd(&fd);
    text[0] = '\n';
    text[size + 1] = '\0';
    return text;
}

/* 0 if there is none, as for "max". */
static uint64_t number_after(const char *text, const char *label) {
    const char *at = strstr(text, label);
    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

static void heed_group(const struct hierarchy *hierarchy, const char *folder, uint64_t installed,
                       struct os_memory *memory) {
    char text[TEXT_SIZE];
    uint64_t limit = installed;
    for (size_t i = 0; i < COUNT(hierarchy->limits) && hierarchy->limits[i]; i++) {
        uint64_t stated = number_after(read_lines(folder, hierarchy->limits[i], text), "\n");
        limit = stated && stated < limit ? stated : limit;
    }
    if (limit == installed)
        return;
    uint64_t used = number_after(read_lines(folder, hierarchy->usage, text), "\n");
    read_lines(folder, "memory.stat", text);
    uint64_t cached = 0;
    for (size_t i = 0; i < COUNT(hierarchy->reclaimable) && hierarchy->reclaimable[i]; i++)
        cached += number_after(text, hierarchy->reclaimable[i]);
    used = used > cached ? used - cached : 0;
    uint64_t available = limit > used ? limit - used : 0;
    memory->is_limited = true;
    memory->total = limit < memory->total ? limit : memory->total;
    memory->available = available < memory->available ? available : memory->available;
}

/* Any group above ours may have the limit. In a container the mount is itself one of them, and the
 * folders that our path names do not exist. */
static void heed_groups(struct os_memory *memory) {
    char text[TEXT_SIZE], folder[PATH_MAX];
    const char *line = strstr(read_lines("/proc/self", "cgroup", text), ":memory:");
    const struct hierarchy *hierarchy = line ? &version_1 : &version_2;
    line = line ? line : strstr(text, "\n0::");
    const char *path = line && strchr(line, '/') ? strchr(line, '/') : "";
    int length = (int)strcspn(path, "\n");
    (void)snprintf(folder, sizeof folder, "%s%.*s", hierarchy->mount, length > 1 ? length : 0,
                   path);
    uint64_t installed = memory->total;
    heed_group(hierarchy, folder, installed, memory);
    for (char *slash; (slash = strrchr(folder + strlen(hierarchy->mount), '/'));) {
        *slash = '\0';
        heed_group(hierarchy, folder, installed, memory);
    }
}

bool os_read_memory(struct os_memory *memory) {
    char text[TEXT_SIZE];
    read_lines("/proc", "meminfo", text);
    const char *available = strstr(text, "\nMemAvailable:") ? "\nMemAvailable:" : "\nMemTotal:";
    *memory = (struct os_memory){number_after(text, "\nMemTotal:") * 1024,
                                 number_after(text, available) * 1024, false};
    if (memory->total)
        heed_groups(memory);
    return memory->total;
}

const char *os_shared_folder(void) {
    return "/dev/shm";
}

#endif
