#include "wrapper/process/process.h"

#ifdef __linux__

/* /proc may belong to an outer pid namespace, as after `unshare -pf`. So its numbers and ours are
 * never mixed: processes are found by walking it from /proc/self, and translated through pidfds. */

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { MOST_PROCESSES = 4096 };

struct tree {
    long members[MOST_PROCESSES];
    size_t count;
};

void process_adopt_orphans(void) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

/* The start of /proc/NUMBER/NAME, or "". */
static char *read_entry(long number, const char *name, char *text, size_t room) {
    char path[NAME_MAX + 64];
    size_t got = 0;
    (void)snprintf(path, sizeof path, "/proc/%ld/%s", number, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !read_at(fd, text, room - 1, 0, &got))
        got = 0;
    close_fd(&fd);
    text[got] = '\0';
    return text;
}

static long own_number(void) {
    char text[32] = "";
    return readlink("/proc/self", text, sizeof text - 1) > 0 ? strtol(text, NULL, 10) : 0;
}

/* The number that /proc has for one of our pids, or 0. */
static long number_in_proc(pid_t pid) {
    if (own_number() == getpid())
        return pid;
    char path[64], text[512];
    int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    (void)snprintf(path, sizeof path, "fdinfo/%d", fd);
    const char *line = strstr(read_entry(own_number(), path, text, sizeof text), "\nPid:");
    close_fd(&fd);
    long number = line ? strtol(line + strlen("\nPid:"), NULL, 10) : 0;
    return number > 0 ? number : 0;
}

static void add_children_of_thread(struct tree *tree, long parent, long thread) {
    char name[64], text[4096];
    (void)snprintf(name, sizeof name, "task/%ld/children", thread);
    char *next = read_entry(parent, name, text, sizeof text);
    for (long child;
         tree->count < MOST_PROCESSES && (child = strtol(next, &next, 10)) > 0 && *next == ' ';)
        tree->members[tree->count++] = child;
}

static void add_children(struct tree *tree, long parent) {
    /* Like any folder, it has two links and one for each folder in it. */
    enum { LINKS_WITH_ONE_THREAD = 3 };
    char path[64];
    struct stat status;
    (void)snprintf(path, sizeof path, "/proc/%ld/task", parent);
    if (stat(path, &status) == 0 && status.st_nlink == LINKS_WITH_ONE_THREAD) {
        add_children_of_thread(tree, parent, parent);
        return;
    }
    DIR *tasks = opendir(path);
    for (const struct dirent *task; tasks && (task = readdir(tasks));)
        if (task->d_name[0] != '.')
            add_children_of_thread(tree, parent, strtol(task->d_name, NULL, 10));
    if (tasks)
        closedir(tasks);
}

static void find_below(struct tree *tree, long top) {
    tree->count = 0;
    add_children(tree, top);
    for (size_t i = 0; i < tree->count; i++)
        add_children(tree, tree->members[i]);
}

static void find_descendants(struct tree *tree) {
    find_below(tree, own_number());
}

static bool signal_members(const struct tree *tree, int signal_number) {
    bool same_numbers = own_number() == getpid(), any = false;
    for (size_t i = 0; i < tree->count; i++) {
        char path[64];
        (void)snprintf(path, sizeof path, "/proc/%ld", tree->members[i]);
        int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        any |= fd >= 0 && (syscall(SYS_pidfd_send_signal, fd, signal_number, NULL, 0) == 0 ||
                           (same_numbers && kill((pid_t)tree->members[i], signal_number) == 0));
        close_fd(&fd);
    }
    return any;
}

bool process_signal_descendants(int signal_number) {
    struct tree tree;
    find_descendants(&tree);
    return signal_members(&tree, signal_number);
}

/* The fields of /proc/N/stat, by their numbers in proc(5). */
enum { STAT_STATE = 3, STAT_PARENT, STAT_FIRST_TIME = 14, STAT_LAST_TIME = 17, STAT_PAGES = 24 };

struct status {
    bool is_stopped, is_active;
    long parent;
    uint64_t ticks, memory;
};

static struct status status_of(long number) {
    struct status status = {0};
    char text[1024];
    char *next = strrchr(read_entry(number, "stat", text, sizeof text), ')');
    if (!next || !next[1] || !next[2])
        return status;
    status.is_stopped = next[2] == 'T' || next[2] == 't';
    status.is_active = next[2] == 'R' || next[2] == 'D';
    next += 3;
    for (int field = STAT_STATE + 1; field <= STAT_PAGES; field++) {
        uint64_t value = strtoull(next, &next, 10);
        if (field == STAT_PARENT)
            status.parent = (long)value;
        else if (field >= STAT_FIRST_TIME && field <= STAT_LAST_TIME)
            status.ticks += value;
        else if (field == STAT_PAGES)
            status.memory = value * (uint64_t)sysconf(_SC_PAGESIZE);
    }
    return status;
}

bool process_any_stopped(void) {
    struct tree tree;
    find_descendants(&tree);
    for (size_t i = 0; i < tree.count; i++)
        if (status_of(tree.members[i]).is_stopped)
            return true;
    return false;
}

/* The pid that a process has in its own namespace, and how deep that lies below /proc's. */
static pid_t innermost_pid(long number, int *depth) {
    char text[4096];
    char *next = strstr(read_entry(number, "status", text, sizeof text), "\nNSpid:");
    next = next ? next + strlen("\nNSpid:") : NULL;
    for (*depth = 0; next && *next == '\t'; ++*depth)
        number = strtol(next, &next, 10);
    return (pid_t)number;
}

size_t process_ancestors(pid_t *ancestors, size_t room) {
    int own_depth, depth;
    size_t count = 0;
    long number = own_number();
    innermost_pid(number, &own_depth);
    while (count < room && (number = status_of(number).parent) > 0) {
        ancestors[count] = innermost_pid(number, &depth);
        if (depth != own_depth)
            break;
        count++;
    }
    return count;
}

/* Our pid for a descendant; or 0 if /proc is of one other namespace, and it lives in a third. */
static pid_t pid_of(long number) {
    int own_depth, depth;
    if (own_number() == getpid())
        return (pid_t)number;
    innermost_pid(own_number(), &own_depth);
    pid_t pid = innermost_pid(number, &depth);
    return depth == own_depth ? pid : 0;
}

/* When one end of a pipe closes, the owner of the other gets the signal that was chosen for it. */
static void add_stopped(struct stopped_processes *stopped, long number) {
    for (size_t i = 0; i < stopped->count; i++)
        if (stopped->items[i].pid == number)
            return;
    struct stopped_process *process = &stopped->items[stopped->count];
    pid_t pid = stopped->count < COUNT(stopped->items) ? pid_of(number) : 0;
    if (!pid || !make_pipe(process->lifeline))
        return;
    for (size_t end = 0; end < COUNT(process->lifeline); end++) {
        fcntl(process->lifeline[end], F_SETOWN, pid);
        fcntl(process->lifeline[end], F_SETSIG, SIGCONT);
        fcntl(process->lifeline[end], F_SETFL, O_ASYNC);
    }
    process->pid = number;
    stopped->count++;
}

void process_stop(struct stopped_processes *stopped, pid_t child) {
    struct tree tree;
    find_below(&tree, number_in_proc(child));
    for (size_t i = 0; i < tree.count; i++)
        add_stopped(stopped, tree.members[i]);
    signal_members(&tree, SIGSTOP);
}

void process_continue(struct stopped_processes *stopped, pid_t child) {
    struct tree tree;
    find_below(&tree, number_in_proc(child));
    signal_members(&tree, SIGCONT);
    for (; stopped->count; stopped->count--) {
        close_fd(&stopped->items[stopped->count - 1].lifeline[0]);
        close_fd(&stopped->items[stopped->count - 1].lifeline[1]);
    }
}

/* Counts the pages that forked processes share once, but takes milliseconds for each gigabyte. */
static uint64_t proportional_memory(const struct tree *tree) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < tree->count; i++) {
        char text[512];
        const char *line =
            strstr(read_entry(tree->members[i], "smaps_rollup", text, sizeof text), "\nPss:");
        bytes += line ? strtoull(line + strlen("\nPss:"), NULL, 10) * 1024
                      : status_of(tree->members[i]).memory;
    }
    return bytes;
}

struct usage process_usage(void) {
    enum { TOLERANCE = 64 << 20 };
    struct tree tree;
    find_descendants(&tree);
    struct usage usage = {.is_known = tree.count > 0};
    uint64_t largest = 0;
    for (size_t i = 0; i < tree.count; i++) {
        struct status status = status_of(tree.members[i]);
        usage.memory += status.memory;
        usage.processor_ms += status.ticks * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
        usage.any_stopped |= status.is_stopped;
        usage.any_active |= status.is_active;
        largest = status.memory > largest ? status.memory : largest;
    }
    if (usage.memory - largest > TOLERANCE + largest / 8)
        usage.memory = proportional_memory(&tree);
    return usage;
}

void process_describe_affinity(struct buffer *into) {
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) == 0)
        buffer_add(into, &set, sizeof set);
}

const char *process_entry(struct arena *arena, pid_t pid, const char *name) {
    long number = number_in_proc(pid);
    return number ? arena_format(arena, "/proc/%ld/%s", number, name) : NULL;
}

const char *process_descriptor(struct arena *arena, pid_t pid, int fd) {
    return process_entry(arena, pid, fd == AT_FDCWD ? "cwd" : arena_format(arena, "fd/%d", fd));
}

bool process_stat_descriptor(pid_t pid, int fd, struct stat *status) {
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%ld/fd/%d", number_in_proc(pid), fd);
    return stat(path, status) == 0;
}

static struct strvec read_list(struct arena *arena, pid_t pid, const char *name) {
    struct strvec argv = {0};
    struct buffer text = {.arena = arena};
    const char *path = process_entry(arena, pid, name);
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    bool is_read = fd >= 0 && read_rest(fd, &text, INT_MAX);
    close_fd(&fd);
    const char *words = buffer_text(&text);
    for (size_t at = 0; is_read && at < text.size; at += strlen(words + at) + 1)
        strvec_push(arena, &argv, words + at);
    return argv;
}

struct strvec process_arguments(struct arena *arena, pid_t pid) {
    return read_list(arena, pid, "cmdline");
}

struct strvec process_variables(struct arena *arena, pid_t pid) {
    return read_list(arena, pid, "environ");
}

size_t process_inherited(struct inherited *files, size_t room) {
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; folder && count < room && (entry = readdir(folder));) {
        int fd = files[count].fd = (int)strtol(entry->d_name, NULL, 10);
        count += *entry->d_name != '.' && fd != STDOUT_FILENO && fd != STDERR_FILENO &&
                 fcntl(fd, F_GETFD) == 0 && fstat(fd, &files[count].status) == 0 &&
                 !is_null_device(&files[count].status);
    }
    if (folder)
        closedir(folder);
    return count;
}

bool process_would_gain_privileges(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && ((status.st_mode & (S_ISUID | S_ISGID)) ||
                                        getxattr(path, "security.capability", NULL, 0) > 0);
}

#endif
