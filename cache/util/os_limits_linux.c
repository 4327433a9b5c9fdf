#include "cache/util/os.h"

#ifdef __linux__

#include "cache/util/clock.h"
#include "cache/util/files.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { TEXT_SIZE = 8192 };

/* The names that a version of cgroups uses. */
struct hierarchy {
    const char *limits[2], *usage, *reclaimable[3];
};

static const struct hierarchy version_1 = {{"memory.limit_in_bytes", NULL},
                                           "memory.usage_in_bytes",
                                           {"\ntotal_inactive_file ", "\ntotal_active_file "}};
static const struct hierarchy version_2 = {
    {"memory.max", "memory.high"},
    "memory.current",
    {"\ninactive_file ", "\nactive_file ", "\nslab_reclaimable "}};

/* The file's lines, each after a newline; none if it cannot be read. */
static char *read_lines(const char *folder, const char *name, char text[TEXT_SIZE]) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = length < (int)sizeof path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    /* The kernel gives each of these files in one piece. */
    ssize_t size = fd >= 0 ? read(fd, text + 1, TEXT_SIZE - 2) : 0;
    close_fd(&fd);
    text[0] = '\n';
    text[size > 0 ? size + 1 : 1] = '\0';
    return text;
}

/* 0 if there is none, as for "max". */
static uint64_t number_after(const char *text, const char *label) {
    const char *at = strstr(text, label);
    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

/* A container that shows its limit as the machine's memory has a limit of just that size. */
static void heed_group(const struct hierarchy *hierarchy, const char *folder,
                       struct os_memory *memory) {
    char text[TEXT_SIZE];
    struct stat status;
    uint64_t limit = UINT64_MAX;
    for (size_t i = 0; i < COUNT(hierarchy->limits) && hierarchy->limits[i]; i++) {
        uint64_t stated = number_after(read_lines(folder, hierarchy->limits[i], text), "\n");
        limit = stated && stated < limit ? stated : limit;
    }
    if (limit > memory->machine.total || stat(folder, &status) != 0)
        return;
    uint64_t used = number_after(read_lines(folder, hierarchy->usage, text), "\n");
    read_lines(folder, "memory.stat", text);
    uint64_t cached = 0;
    for (size_t i = 0; i < COUNT(hierarchy->reclaimable) && hierarchy->reclaimable[i]; i++)
        cached += number_after(text, hierarchy->reclaimable[i]);
    used = used > cached ? used - cached : 0;
    struct os_pool group = {status.st_ino, limit, limit > used ? limit - used : 0};
    struct os_pool *last = &memory->groups[OS_MOST_GROUPS - 1];
    if (memory->group_count < OS_MOST_GROUPS)
        memory->groups[memory->group_count++] = group;
    else if (group.total < last->total)
        *last = group;
}

/* Any group above ours may have the limit. In a container the mount is itself one of them, and the
 * folders that our path names do not exist. */
struct climb {
    char folder[PATH_MAX];
    size_t mount_length;
    bool is_version_1;
};

/* `marks` are how /proc/self/cgroup may name the controller under version 1. */
static void climb_start(struct climb *climb, const char *controller, const char *const marks[2]) {
    char text[TEXT_SIZE];
    const char *line = strstr(read_lines("/proc/self", "cgroup", text), marks[0]);
    line = line || !marks[1] ? line : strstr(text, marks[1]);
    climb->is_version_1 = line;
    line = line ? line : strstr(text, "\n0::");
    const char *path = line && strchr(line, '/') ? strchr(line, '/') : "";
    int length = (int)strcspn(path, "\n");
    climb->mount_length = (size_t)snprintf(climb->folder, sizeof climb->folder, "/sys/fs/cgroup%s",
                                           climb->is_version_1 ? controller : "");
    (void)snprintf(climb->folder + climb->mount_length, sizeof climb->folder - climb->mount_length,
                   "%.*s", length > 1 ? length : 0, path);
}

static bool climb_up(struct climb *climb) {
    char *slash = strrchr(climb->folder + climb->mount_length, '/');
    if (slash)
        *slash = '\0';
    return slash;
}

static void heed_groups(struct os_memory *memory) {
    struct climb climb;
    climb_start(&climb, "/memory", (const char *[]){":memory:", NULL});
    do
        heed_group(climb.is_version_1 ? &version_1 : &version_2, climb.folder, memory);
    while (climb_up(&climb));
}

/* Rounded up. 0 if the group has no quota. */
static uint64_t cores_of_group(const struct climb *climb) {
    char text[TEXT_SIZE];
    bool is_old = climb->is_version_1;
    long long quota =
        strtoll(read_lines(climb->folder, is_old ? "cpu.cfs_quota_us" : "cpu.max", text), NULL, 10);
    uint64_t period = is_old
                          ? number_after(read_lines(climb->folder, "cpu.cfs_period_us", text), "\n")
                          : number_after(text, " ");
    return quota > 0 && period ? ((uint64_t)quota + period - 1) / period : 0;
}

unsigned os_count_cores(void) {
    cpu_set_t allowed;
    struct climb climb;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t cores = count > 0 ? (uint64_t)count : 1;
    climb_start(&climb, "/cpu", (const char *[]){":cpu,", ":cpu:"});
    do {
        uint64_t quota = cores_of_group(&climb);
        cores = quota && quota < cores ? quota : cores;
    } while (climb_up(&climb));
    return (unsigned)cores;
}

bool os_read_memory(struct os_memory *memory) {
    char text[TEXT_SIZE];
    read_lines("/proc", "meminfo", text);
    const char *available = strstr(text, "\nMemAvailable:") ? "\nMemAvailable:" : "\nMemTotal:";
    *memory = (struct os_memory){.machine = {.total = number_after(text, "\nMemTotal:") * 1024,
                                             .available = number_after(text, available) * 1024}};
    if (memory->machine.total)
        heed_groups(memory);
    return memory->machine.total;
}

/* The line on the time for which all that could run were stalled; or NULL. The whole machine's
 * figure also counts a neighbour that is at a limit of its own, so it needs a second sign. */
static const char *read_stalls(const struct os_memory *memory, char text[TEXT_SIZE]) {
    struct climb climb;
    climb_start(&climb, "/memory", (const char *[]){":memory:", NULL});
    const char *line = strstr(read_lines(climb.folder, "memory.pressure", text), "\nfull ");
    if (!line && memory->machine.available < memory->machine.total / 2)
        line = strstr(read_lines("/proc/pressure", "memory", text), "\nfull ");
    return line;
}

bool os_has_memory_pressure(const struct os_memory *memory, struct os_pressure *previous) {
    enum { STALLED_PERCENT = 10 };
    char text[TEXT_SIZE];
    const char *line = read_stalls(memory, text);
    struct os_pressure before = *previous;
    *previous =
        line ? (struct os_pressure){clock_steady_ns() / NS_PER_US, number_after(line, "total=")}
             : (struct os_pressure){0};
    if (!line || !before.read_at_us)
        return line && number_after(line, "avg10=") >= STALLED_PERCENT;
    return previous->stalled_us > before.stalled_us &&
           (previous->stalled_us - before.stalled_us) * 100 >=
               (previous->read_at_us - before.read_at_us) * STALLED_PERCENT;
}

const char *os_shared_folder(void) {
    return "/dev/shm";
}

#endif
