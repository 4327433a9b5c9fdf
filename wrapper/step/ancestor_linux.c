#include "wrapper/step/ancestor.h"

#ifdef __linux__

#include "cache/util/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static size_t read_entry(long pid, const char *name, char *text, size_t room) {
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%ld/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? 0 : read(fd, text, room - 1);
    close_fd(&fd);
    size_t size = got > 0 ? (size_t)got : 0;
    text[size] = '\0';
    return size;
}

bool ancestor_read(long pid, struct ancestor *ancestor) {
    /* The fields of proc_pid_stat(5), and the kernel's PF_FORKNOEXEC. */
    enum { PARENT = 4, TERMINAL = 7, FLAGS = 9, STARTED = 22, FORKED = 0x40 };
    char text[512];
    uint64_t fields[STARTED + 1];
    read_entry(pid, "stat", text, sizeof text);
    char *name = strchr(text, '('), *next = strrchr(text, ')');
    if (!name || !next || strlen(next) < strlen(") S "))
        return false;
    *next = '\0';
    next += strlen(") S");
    for (int field = PARENT; field <= STARTED; field++)
        fields[field] = strtoull(next, &next, 10);
    *ancestor = (struct ancestor){.pid = pid,
                                  .parent = (long)fields[PARENT],
                                  .started = fields[STARTED],
                                  .has_terminal = fields[TERMINAL] != 0,
                                  .is_fork = fields[FLAGS] & FORKED};
    memcpy(ancestor->name, name + 1, strnlen(name + 1, sizeof ancestor->name - 1));
    return true;
}

struct strvec ancestor_list(struct arena *arena, long pid, const char *name) {
    char text[64 << 10];
    struct strvec arguments = {0};
    size_t size = read_entry(pid, name, text, sizeof text);
    for (const char *word = text; word < text + size; word += strlen(word) + 1)
        strvec_push(arena, &arguments, arena_string(arena, word));
    return arguments;
}

bool ancestor_keeps_errors(long pid) {
    /* While a shell redirects a command's streams, it keeps its own from descriptor 10 on. */
    static const int descriptors[] = {STDERR_FILENO, 10, 11, 12, 13};
    for (size_t i = 0; i < COUNT(descriptors); i++) {
        char path[64];
        struct stat link, target;
        (void)snprintf(path, sizeof path, "/proc/%ld/fd/%d", pid, descriptors[i]);
        if (lstat(path, &link) != 0
                ? !i
                : (link.st_mode & S_IWUSR) && stat(path, &target) == 0 && !is_null_device(&target))
            return true;
    }
    return false;
}

bool peek_at_pipe(char *text, size_t room, size_t *size) {
    int ends[2];
    if (!make_pipe(ends))
        return false;
    ssize_t got = tee(STDIN_FILENO, ends[1], room, SPLICE_F_NONBLOCK);
    got = got > 0 ? read(ends[0], text, room) : got;
    close_fd(&ends[0]);
    close_fd(&ends[1]);
    *size = got > 0 ? (size_t)got : 0;
    return got >= 0;
}

#endif
