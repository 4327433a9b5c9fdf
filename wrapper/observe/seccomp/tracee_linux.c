#include "wrapper/observe/seccomp/tracee.h"

#ifdef __linux__

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

bool tracee_read(pid_t pid, uint64_t address, void *into, size_t size) {
    struct iovec local = {into, size};
    struct iovec remote = {(void *)address, size}; /* NOLINT(performance-no-int-to-ptr) */
    return process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

const char *tracee_read_text(struct arena *arena, pid_t pid, uint64_t address) {
    enum { PIECE = 256 }; /* No piece crosses the end of a page. */
    struct buffer text = {.arena = arena};
    for (size_t size;; address += size, text.size += size) {
        size = PIECE - address % PIECE;
        char *piece = buffer_reserve(&text, size);
        if (!tracee_read(pid, address, piece, size))
            return NULL;
        if (memchr(piece, '\0', size))
            return text.data;
    }
}

bool tracee_write(pid_t pid, uint64_t address, const void *data, size_t size) {
    struct iovec local = {(void *)data, size};
    struct iovec remote = {(void *)address, size}; /* NOLINT(performance-no-int-to-ptr) */
    if (process_vm_writev(pid, &local, 1, &remote, 1, 0) == (ssize_t)size)
        return true;
    /* A look through ptrace grows the stack down to there. */
    ptrace(PTRACE_PEEKDATA, pid, address, 0L);
    return process_vm_writev(pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

#if defined(__x86_64__) || defined(__aarch64__)

static bool transfer(int request, pid_t pid, struct user_regs_struct *registers) {
    struct iovec vector = {registers, sizeof *registers};
    return ptrace(request, pid, (long)NT_PRSTATUS, &vector) == 0;
}

#ifdef __x86_64__
#define ARGUMENTS(all)                                                                             \
    { &(all).rdi, &(all).rsi, &(all).rdx, &(all).r10, &(all).r8, &(all).r9 }
#define RESULT(all) (all).rax
#else
#define ARGUMENTS(all)                                                                             \
    { (all).regs, (all).regs + 1, (all).regs + 2, (all).regs + 3, (all).regs + 4, (all).regs + 5 }
#define RESULT(all) (all).regs[0]
#endif

bool tracee_set_arguments(pid_t pid, const uint64_t arguments[ARGUMENT_COUNT], bool has_returned) {
    struct user_regs_struct registers;
    unsigned long long *places[] = ARGUMENTS(registers);
    if (!transfer(PTRACE_GETREGSET, pid, &registers))
        return false;
    for (int i = 0; i < ARGUMENT_COUNT; i++)
        if (!has_returned || places[i] != &RESULT(registers))
            *places[i] = arguments[i];
    return transfer(PTRACE_SETREGSET, pid, &registers);
}

bool tracee_set_result(pid_t pid, int64_t result) {
    struct user_regs_struct registers;
    if (!transfer(PTRACE_GETREGSET, pid, &registers))
        return false;
    RESULT(registers) = (unsigned long long)result;
    return transfer(PTRACE_SETREGSET, pid, &registers);
}

#else

/* The table of system calls knows no other architecture, so nothing gets this far. */
bool tracee_set_arguments(pid_t pid, const uint64_t arguments[ARGUMENT_COUNT], bool has_returned) {
    (void)pid, (void)arguments, (void)has_returned;
    return false;
}

bool tracee_set_result(pid_t pid, int64_t result) {
    (void)pid, (void)result;
    return false;
}

#endif
#endif
