#include "wrapper/observe/seccomp/tracee.h"

#ifdef __linux__

#include <elf.h>
#include <errno.h>
#include <linux/audit.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

/* A word at a time, for a traced process in a sandbox that lacks the quicker calls. Either pointer
 * may be NULL. */
static bool copy_words(pid_t pid, uint64_t address, char *into, const char *from, size_t size) {
    for (size_t done = 0, count; done < size; done += count) {
        size_t lead = (address + done) % sizeof(long);
        count = MIN(sizeof(long) - lead, size - done);
        errno = 0;
        long word = ptrace(PTRACE_PEEKDATA, pid, address + done - lead, 0L);
        if (errno)
            return false;
        if (into)
            memcpy(into + done, (char *)&word + lead, count);
        if (from)
            memcpy((char *)&word + lead, from + done, count);
        if (from && ptrace(PTRACE_POKEDATA, pid, address + done - lead, word) != 0)
            return false;
    }
    return true;
}

static bool is_refused(void) {
    return errno == ENOSYS || errno == EPERM;
}

bool tracee_read(pid_t pid, uint64_t address, void *into, size_t size) {
    struct iovec local = {into, size};
    struct iovec remote = {(void *)address, size}; /* NOLINT(performance-no-int-to-ptr) */
    ssize_t got = process_vm_readv(pid, &local, 1, &remote, 1, 0);
    return got == (ssize_t)size ||
           (got < 0 && is_refused() && copy_words(pid, address, into, NULL, size));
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
    ssize_t written = process_vm_writev(pid, &local, 1, &remote, 1, 0);
    if (written < 0 && is_refused())
        return copy_words(pid, address, NULL, data, size);
    if (written == (ssize_t)size)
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

/* gVisor does not describe a stop. On x86_64 the registers do: until a call has been made, its
 * result is ENOSYS. A call that some other instruction makes is left with no architecture. */
static bool read_registers(pid_t pid, bool was_at_entry, struct call_stop *stop) {
#ifdef __x86_64__
    enum { SYSCALL_INSTRUCTION = 0x050f, CODE_SEGMENT = 0x33 };
    struct user_regs_struct registers = {0};
    unsigned long long *places[] = ARGUMENTS(registers);
    uint16_t instruction = 0;
    if (!transfer(PTRACE_GETREGSET, pid, &registers))
        return false;
    *stop = (struct call_stop){.call.nr = (int)registers.orig_rax,
                               .stack = registers.rsp,
                               .result = (int64_t)registers.rax};
    stop->point = stop->result == -ENOSYS && !was_at_entry ? AT_ENTRY : AT_EXIT;
    for (int i = 0; i < ARGUMENT_COUNT; i++)
        stop->call.args[i] = *places[i];
    if (stop->point == AT_ENTRY &&
        !tracee_read(pid, registers.rip - sizeof instruction, &instruction, sizeof instruction))
        return false;
    if (registers.cs == CODE_SEGMENT &&
        (stop->point != AT_ENTRY || instruction == SYSCALL_INSTRUCTION))
        stop->call.arch = AUDIT_ARCH_X86_64;
    return true;
#else
    (void)pid, (void)was_at_entry, (void)stop;
    return false;
#endif
}

bool tracee_read_stop(pid_t pid, bool was_at_entry, struct call_stop *stop) {
    struct __ptrace_syscall_info info = {0};
    if (ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof info, &info) <= 0)
        return errno == EIO && read_registers(pid, was_at_entry, stop);
    *stop = (struct call_stop){.call = {.nr = (int)info.entry.nr, .arch = info.arch},
                               .stack = info.stack_pointer,
                               .result = info.exit.rval};
    stop->point = info.op == PTRACE_SYSCALL_INFO_ENTRY  ? AT_ENTRY
                  : info.op == PTRACE_SYSCALL_INFO_EXIT ? AT_EXIT
                                                        : AT_NO_CALL;
    memcpy(stop->call.args, info.entry.args, sizeof stop->call.args);
    return true;
}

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
bool tracee_read_stop(pid_t pid, bool was_at_entry, struct call_stop *stop) {
    (void)pid, (void)was_at_entry, (void)stop;
    return false;
}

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
