/* Starts the library, and writes the log. */
#include "wrapper/observe/preload/library.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct preload_shared *shared;

/* A child that has yet to exec logs as its parent, whose program it still runs. */
static int32_t pid;

static long own_descriptor(char **variables) {
    for (; *variables; variables++) {
        const char *digits = text_after(*variables, PRELOAD_VARIABLE);
        long fd = 0;
        while (digits && *digits >= '0' && *digits <= '9')
            fd = 10 * fd + *digits++ - '0';
        if (digits)
            return fd;
    }
    return -1;
}

/* glibc gives a constructor the arguments of main. */
__attribute__((constructor)) static void start(int argc, char **argv, char **variables) {
    (void)argc, (void)argv;
    int error = errno;
    long fd = own_descriptor(variables);
    long gate = syscall(SYS_mmap, GATE_ADDRESS, (long)GATE_SIZE, (long)(PROT_READ | PROT_EXEC),
                        (long)MAP_PRIVATE, fd, (long)GATE_OFFSET);
    long memory = gate != (long)GATE_ADDRESS
                      ? -1
                      : syscall(SYS_mmap, 0L, sizeof *shared, (long)(PROT_READ | PROT_WRITE),
                                (long)MAP_SHARED, fd, (long)SHARED_OFFSET);
    pid = (int32_t)syscall(SYS_getpid);
    if (memory != -1) {
        shared = (struct preload_shared *)memory; /* NOLINT(performance-no-int-to-ptr) */
        atomic_store_explicit(&shared->last_started, pid, memory_order_relaxed);
    }
    errno = error;
}

long through_gate(long number, const char *path, const void *second, long third) {
    typedef long gate_function(long, const char *, const void *, long, long);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return ((gate_function *)GATE_ADDRESS)(AT_FDCWD, path, second, third, number);
}

size_t text_length(const char *text) {
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

const char *text_after(const char *text, const char *prefix) {
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return *prefix ? NULL : text;
}

void copy_bytes(void *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++)
        ((char *)to)[i] = ((const char *)from)[i];
}

static bool lies_in(const char *path, const char *folder) {
    const char *rest = text_after(path, folder);
    return rest && (!*rest || *rest == '/');
}

bool is_kernel_path(const char *path) {
    return lies_in(path, "/proc") || lies_in(path, "/sys") ||
           (lies_in(path, "/dev") && !lies_in(path, "/dev/shm"));
}

bool log_begin(const char *path) {
    return shared && path && *path && !is_kernel_path(path) && !shared->is_off &&
           !atomic_exchange_explicit(&shared->is_busy, true, memory_order_acquire);
}

void log_end(void) {
    atomic_store_explicit(&shared->is_busy, false, memory_order_release);
}

enum presence look_up(const char *path, struct stat *entry) {
    if (name_set_rules_out(&shared->names, path))
        return IS_UNLISTED;
    long result = through_gate(SYS_newfstatat, path, entry, AT_SYMLINK_NOFOLLOW);
    return !result ? IS_PRESENT : result == -ENOENT ? IS_ABSENT : IS_UNKNOWN;
}

bool log_call(enum logged_call call, unsigned flags, const char *path, enum presence presence,
              const struct stat *entry) {
    enum { ALIGNMENT = _Alignof(struct log_entry) };
    size_t length = text_length(path),
           path_at = sizeof(struct log_entry) + (presence == IS_PRESENT ? sizeof *entry : 0);
    size_t size = (path_at + length + ALIGNMENT) / ALIGNMENT * ALIGNMENT, used = shared->log_size;
    if (length >= PATH_MAX || used + size > LOG_SIZE)
        return false;
    char *at = shared->log + used;
    *(struct log_entry *)at =
        (struct log_entry){(uint16_t)size, (uint8_t)call, (uint8_t)presence, pid, flags};
    if (presence == IS_PRESENT)
        copy_bytes(at + sizeof(struct log_entry), entry, sizeof *entry);
    copy_bytes(at + path_at, path, length + 1);
    atomic_store_explicit(&shared->log_size, used + size, memory_order_release);
    return true;
}
