#include "wrapper/observe/seccomp/syscalls.h"

#ifdef __linux__

#include "wrapper/observe/preload/shared.h"
#include "wrapper/observe/seccomp/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/audit.h>
#include <linux/fs.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#if defined(__x86_64__) && !defined(__ILP32__)
#define NATIVE_ABI AUDIT_ARCH_X86_64
#elif defined(__aarch64__) && !defined(__AARCH64EB__)
#define NATIVE_ABI AUDIT_ARCH_AARCH64
#else
#define NATIVE_ABI 0
#endif

/* Calls with higher numbers are newer than this table, and may take a path. */
enum { LAST_KNOWN_CALL = 451, CALL_FCHMODAT2 = 452, CALL_MSEAL = 462 };

/* clang-format off */
enum meaning {
    OPEN,   OPEN_HOW, CREATE, STAT,   LSTAT,      ACCESS,    READLINK,
    EXEC,   REMOVE,   RENAME, MKDIR,  CHANGE,     SET_TIMES, CHDIR,
    GETCWD, CONNECT,  READ,   SOCKET, UNMODELLED, DISTURBED, HARMLESS,
};
/* clang-format on */

/* Argument positions count from 1; 0 means that the call has no such argument. */
static const struct call {
    int number;
    const char *name;
    enum meaning meaning;
    unsigned char directory, path, flags, extra;
} calls[] = {
#define CALL(name) SYS_##name, #name
/* clang-format off */
#define REFUSED(name) {SYS_##name, #name, UNMODELLED, 0, 0, 0, 0}
#ifdef SYS_open
    {CALL(open), OPEN, 0, 1, 2, 0},
    {CALL(creat), CREATE, 0, 1, 0, 0},
    {CALL(stat), STAT, 0, 1, 0, 0},
    {CALL(lstat), LSTAT, 0, 1, 0, 0},
    {CALL(access), ACCESS, 0, 1, 0, 2},
    {CALL(readlink), READLINK, 0, 1, 0, 0},
    {CALL(unlink), REMOVE, 0, 1, 0, 0},
    {CALL(rmdir), REMOVE, 0, 1, 0, 0},
    {CALL(rename), RENAME, 0, 1, 0, 2},
    {CALL(mkdir), MKDIR, 0, 1, 0, 0},
    {CALL(chmod), CHANGE, 0, 1, 0, 0},
    REFUSED(link),   REFUSED(symlink),   REFUSED(mknod),
    REFUSED(chown),  REFUSED(lchown),    REFUSED(utime),
    REFUSED(utimes), REFUSED(futimesat),
#endif
    {CALL(openat), OPEN, 1, 2, 3, 0},
    {CALL(openat2), OPEN_HOW, 1, 2, 0, 3},
    {CALL(newfstatat), STAT, 1, 2, 4, 0},
    {CALL(statx), STAT, 1, 2, 3, 0},
    {CALL(statfs), STAT, 0, 1, 0, 0},
    {CALL(getxattr), STAT, 0, 1, 0, 0},
    {CALL(listxattr), STAT, 0, 1, 0, 0},
    {CALL(lgetxattr), LSTAT, 0, 1, 0, 0},
    {CALL(llistxattr), LSTAT, 0, 1, 0, 0},
    {CALL(faccessat), ACCESS, 1, 2, 0, 3},
    {CALL(faccessat2), ACCESS, 1, 2, 4, 3},
    {CALL(readlinkat), READLINK, 1, 2, 0, 0},
    {CALL(execve), EXEC, 0, 1, 0, 0},
    {CALL(execveat), EXEC, 1, 2, 0, 0},
    {CALL(unlinkat), REMOVE, 1, 2, 0, 0},
    {CALL(renameat), RENAME, 1, 2, 0, 4},
    {CALL(renameat2), RENAME, 1, 2, 5, 4},
    {CALL(mkdirat), MKDIR, 1, 2, 0, 0},
    {CALL(truncate), CHANGE, 0, 1, 0, 0},
    {CALL(fchmodat), CHANGE, 1, 2, 0, 0},
    {CALL_FCHMODAT2, "fchmodat2", CHANGE, 1, 2, 0, 0},
    {CALL(utimensat), SET_TIMES, 1, 2, 0, 3},
    {CALL(chdir), CHDIR, 0, 1, 0, 0},
    {CALL(fchdir), CHDIR, 1, 0, 0, 0},
    {CALL(getcwd), GETCWD, 0, 0, 0, 0},
    {CALL(read), READ, 0, 0, 0, 0},
    {CALL(readv), READ, 0, 0, 0, 0},
    {CALL(pread64), READ, 0, 0, 0, 0},
    {CALL(splice), READ, 0, 0, 0, 0},
    {CALL(copy_file_range), READ, 0, 0, 0, 0},
    {CALL(socket), SOCKET, 0, 0, 0, 0},
    {CALL(connect), CONNECT, 0, 0, 0, 0},
    REFUSED(bind),              REFUSED(linkat),            REFUSED(symlinkat),
    REFUSED(mknodat),           REFUSED(fchownat),          REFUSED(setxattr),
    REFUSED(lsetxattr),         REFUSED(removexattr),       REFUSED(lremovexattr),
    REFUSED(name_to_handle_at), REFUSED(open_by_handle_at), REFUSED(inotify_add_watch),
    REFUSED(io_uring_setup),    REFUSED(shmget),            REFUSED(msgget),
    REFUSED(mq_open),
    {CALL(mount), DISTURBED, 0, 0, 0, 0},
    {CALL(move_mount), DISTURBED, 0, 0, 0, 0},
    {CALL(chroot), DISTURBED, 0, 0, 0, 0},
    {CALL(pivot_root), DISTURBED, 0, 0, 0, 0},
    {CALL(setns), DISTURBED, 0, 0, 0, 0},
    {CALL(unshare), DISTURBED, 0, 0, 0, 0},
    {CALL(ptrace), DISTURBED, 0, 0, 0, 0},
    {CALL(seccomp), DISTURBED, 0, 0, 0, 0},
    {CALL_MSEAL, "mseal", HARMLESS, 0, 0, 0, 0},
/* clang-format on */
#undef REFUSED
#undef CALL
};

/* The calls that ask for a hidden input. Only the tracer sees them. */
static const struct {
    int number;
    enum hidden_input hidden;
} questions[] = {
    {SYS_uname, HIDDEN_HOST},          {SYS_personality, HIDDEN_HOST},
    {SYS_getuid, HIDDEN_USER},         {SYS_geteuid, HIDDEN_USER},
    {SYS_getresuid, HIDDEN_USER},      {SYS_getgid, HIDDEN_USER},
    {SYS_getegid, HIDDEN_USER},        {SYS_getresgid, HIDDEN_USER},
    {SYS_getgroups, HIDDEN_USER},      {SYS_getrlimit, HIDDEN_LIMITS},
    {SYS_prlimit64, HIDDEN_LIMITS},    {SYS_getpriority, HIDDEN_LIMITS},
    {SYS_sysinfo, HIDDEN_LIMITS},      {SYS_sched_getaffinity, HIDDEN_CORES},
    {SYS_clock_gettime, HIDDEN_CLOCK}, {SYS_gettimeofday, HIDDEN_CLOCK},
    {SYS_times, HIDDEN_CLOCK},         {SYS_getrusage, HIDDEN_CLOCK},
    {SYS_getrandom, HIDDEN_RANDOM},    {SYS_getpid, HIDDEN_PID},
    {SYS_getppid, HIDDEN_PID},         {SYS_gettid, HIDDEN_PID},
    {SYS_getpgid, HIDDEN_PID},         {SYS_getsid, HIDDEN_PID},
    {SYS_getcpu, HIDDEN_KERNEL},
#ifdef SYS_time
    {SYS_time, HIDDEN_CLOCK},          {SYS_getpgrp, HIDDEN_PID},
#endif
};

/* The calls that move data through descriptors, with the positions of those. */
static const struct {
    int number;
    unsigned char from, to;
} transfers[] = {
    {SYS_read, 1, 0},    {SYS_readv, 1, 0},           {SYS_pread64, 1, 0},   {SYS_preadv, 1, 0},
    {SYS_preadv2, 1, 0}, {SYS_recvfrom, 1, 0},        {SYS_recvmsg, 1, 0},   {SYS_write, 0, 1},
    {SYS_writev, 0, 1},  {SYS_pwrite64, 0, 1},        {SYS_pwritev, 0, 1},   {SYS_pwritev2, 0, 1},
    {SYS_sendto, 0, 1},  {SYS_sendmsg, 0, 1},         {SYS_sendfile, 2, 1},  {SYS_splice, 1, 3},
    {SYS_tee, 1, 2},     {SYS_copy_file_range, 1, 3}, {SYS_ftruncate, 0, 1}, {SYS_fallocate, 0, 1},
};

struct program {
    struct sock_filter *code;
    unsigned short length;
};

static void emit(struct program *program, unsigned code, unsigned char if_true,
                 unsigned char if_false, uint32_t operand) {
    program->code[program->length++] =
        (struct sock_filter){(unsigned short)code, if_true, if_false, operand};
}

/* The low half of an argument, on the little-endian machines above. */
static void load_argument(struct program *program, unsigned position) {
    emit(program, BPF_LD | BPF_W | BPF_ABS, 0, 0,
         offsetof(struct seccomp_data, args) + (position - 1) * sizeof(uint64_t));
}

static void emit_call(struct program *program, const struct call *call, uint32_t action) {
    /* libc's fstat is a stat with AT_EMPTY_PATH; and of all reads only stdin's are of interest. */
    bool is_stat = call->meaning == STAT && call->flags;
    bool conditional = is_stat || call->meaning == READ;
    emit(program, BPF_JMP | BPF_JEQ | BPF_K, 0, conditional ? 4 : 1, (uint32_t)call->number);
    if (conditional) {
        load_argument(program, is_stat ? call->flags : 1);
        emit(program, BPF_JMP | BPF_JSET | BPF_K, 0, 1, is_stat ? AT_EMPTY_PATH : UINT32_MAX);
        emit(program, BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW);
    }
    emit(program, BPF_RET | BPF_K, 0, 0, call->meaning == HARMLESS ? SECCOMP_RET_ALLOW : action);
}

/* Lets the preloaded library's three calls pass. The address is loaded only for those, since the
 * kernel skips the filter for a call whose number alone decides. */
static void emit_gate(struct program *program) {
    enum { ADDRESS = offsetof(struct seccomp_data, instruction_pointer) };
    emit(program, BPF_JMP | BPF_JEQ | BPF_K, 2, 0, SYS_newfstatat);
    emit(program, BPF_JMP | BPF_JEQ | BPF_K, 1, 0, SYS_faccessat);
    emit(program, BPF_JMP | BPF_JEQ | BPF_K, 0, 7, SYS_readlinkat);
    emit(program, BPF_LD | BPF_W | BPF_ABS, 0, 0, ADDRESS + sizeof(uint32_t));
    emit(program, BPF_JMP | BPF_JEQ | BPF_K, 0, 4, (uint32_t)((uint64_t)GATE_ADDRESS >> 32));
    emit(program, BPF_LD | BPF_W | BPF_ABS, 0, 0, ADDRESS);
    emit(program, BPF_ALU | BPF_AND | BPF_K, 0, 0, ~(uint32_t)(GATE_SIZE - 1));
    emit(program, BPF_JMP | BPF_JEQ | BPF_K, 0, 1, (uint32_t)GATE_ADDRESS);
    emit(program, BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW);
    emit(program, BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(struct seccomp_data, nr));
}

struct sock_fprog syscalls_filter(struct arena *arena, bool redirects, bool has_gate) {
    const uint32_t action = SECCOMP_RET_USER_NOTIF;
    struct program program = {ARENA_NEW(arena, struct sock_filter, 5 * COUNT(calls) + 18), 0};
    emit(&program, BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(struct seccomp_data, arch));
    emit(&program, BPF_JMP | BPF_JEQ | BPF_K, 1, 0, NATIVE_ABI);
    emit(&program, BPF_RET | BPF_K, 0, 0, action);
    emit(&program, BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(struct seccomp_data, nr));
    if (has_gate)
        emit_gate(&program);
    for (size_t i = 0; i < COUNT(calls); i++)
        if (redirects || calls[i].meaning != GETCWD)
            emit_call(&program, &calls[i], action);
    emit(&program, BPF_JMP | BPF_JGT | BPF_K, 0, 1, LAST_KNOWN_CALL);
    emit(&program, BPF_RET | BPF_K, 0, 0, action);
    emit(&program, BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW);
    return (struct sock_fprog){NATIVE_ABI ? program.length : 0, program.code};
}

/* In pieces that never cross a page. */
bool syscalls_read_path(pid_t pid, uint64_t address, char path[PATH_MAX]) {
    enum { PIECE = 256, PAGE = 4096 };
    for (size_t done = 0; address && done + PIECE <= PATH_MAX;) {
        size_t to_page_end = PAGE - (address + done) % PAGE;
        size_t size = to_page_end < PIECE ? to_page_end : PIECE;
        if (!tracee_read(pid, address + done, path + done, size))
            return false;
        if (memchr(path + done, '\0', size))
            return true;
        done += size;
    }
    *path = '\0';
    errno = ENAMETOOLONG;
    return !address;
}

struct stop {
    struct policy *policy;
    const struct call *call;
    const struct seccomp_data *data;
    struct event event;
    char path[PATH_MAX], other_path[PATH_MAX];
};

static uint64_t argument(const struct stop *stop, unsigned position) {
    return position ? stop->data->args[position - 1] : 0;
}

static bool read_place(const struct stop *stop, unsigned directory, unsigned path, char *text,
                       struct place *place) {
    *place = (struct place){directory ? (int)argument(stop, directory) : AT_FDCWD, text};
    return syscalls_read_path(stop->event.pid, argument(stop, path), text);
}

static void report(struct stop *stop, enum action action, uint64_t flags) {
    stop->event.action = action;
    stop->event.flags = (unsigned)flags;
    policy_event(stop->policy, &stop->event);
}

static bool report_connect(struct stop *stop) {
    struct sockaddr_un address = {0};
    size_t size = argument(stop, 3) < sizeof address ? argument(stop, 3) : sizeof address;
    if (!tracee_read(stop->event.pid, argument(stop, 2), &address, size))
        return false;
    memcpy(stop->path, address.sun_path, sizeof address.sun_path);
    stop->path[sizeof address.sun_path] = '\0';
    if (address.sun_family == AF_UNIX && *stop->path)
        report(stop, ACTION_CONNECT, 0);
    else
        policy_refuse_side_effect(stop->policy, REASON_SOCKET, NULL);
    return true;
}

static bool report_rename(struct stop *stop, uint64_t flags) {
    enum { NO_REPLACE = 1 };
    const struct call *call = stop->call;
    if (!read_place(stop, call->directory ? call->extra - 1U : 0, call->extra, stop->other_path,
                    &stop->event.to))
        return false;
    if (flags & NO_REPLACE) {
        struct event look = {stop->event.pid, ACTION_ASK, stop->event.to, .flags = ASK_LSTAT};
        policy_event(stop->policy, &look);
    }
    if (flags & ~(uint64_t)NO_REPLACE)
        policy_refuse(stop->policy, REASON_SYSTEM_CALL, call->name, false);
    report(stop, ACTION_RENAME, 0);
    return true;
}

unsigned syscalls_access_asks(uint64_t mode) {
    return (mode & R_OK ? ASK_CAN_READ : 0) | (mode & W_OK ? ASK_CAN_WRITE : 0) |
           (mode & X_OK ? ASK_CAN_RUN : 0);
}

static bool dispatch(struct stop *stop) {
    static const enum action plain[] = {
        [EXEC] = ACTION_EXEC,     [REMOVE] = ACTION_REMOVE, [MKDIR] = ACTION_MKDIR,
        [CHANGE] = ACTION_CHANGE, [CHDIR] = ACTION_CHDIR,   [READ] = ACTION_READ_STDIN};
    const struct call *call = stop->call;
    uint64_t flags = (uint32_t)argument(stop, call->flags), extra = argument(stop, call->extra);
    unsigned stat_asks =
        flags & AT_SYMLINK_NOFOLLOW || call->meaning == LSTAT ? ASK_LSTAT : ASK_STAT;
    switch (call->meaning) {
    case OPEN_HOW:
        if (!tracee_read(stop->event.pid, extra, &flags, sizeof flags))
            return false;
        report(stop, ACTION_OPEN, flags);
        break;
    case OPEN:
    case CREATE:
        report(stop, ACTION_OPEN, call->meaning == OPEN ? flags : O_WRONLY | O_CREAT | O_TRUNC);
        break;
    case STAT:
    case LSTAT:
        report(stop, ACTION_ASK, stat_asks);
        break;
    case ACCESS:
        report(stop, ACTION_ASK, stat_asks | syscalls_access_asks(extra));
        break;
    case READLINK:
        report(stop, ACTION_ASK, ASK_READLINK);
        break;
    case RENAME:
        return report_rename(stop, flags);
    case CONNECT:
        return report_connect(stop);
    case SOCKET:
        if ((int)argument(stop, 1) != AF_UNIX || (argument(stop, 2) & 0xf) != SOCK_STREAM)
            policy_refuse_side_effect(stop->policy, REASON_SOCKET, NULL);
        break;
    case SET_TIMES:
        /* Setting an output's times to now is what restoring it does anyway. */
        if (extra && !policy_ignores(stop->policy, stop->event.pid))
            policy_refuse(stop->policy, REASON_SYSTEM_CALL, call->name, false);
        else if (*stop->path)
            report(stop, ACTION_CHANGE, 0);
        break;
    case GETCWD:
        break;
    case UNMODELLED:
        if (!policy_ignores(stop->policy, stop->event.pid))
            policy_refuse(stop->policy, REASON_SYSTEM_CALL, call->name, false);
        break;
    case DISTURBED:
    case HARMLESS:
        policy_refuse(stop->policy, REASON_SYSTEM_CALL, call->name, call->meaning == DISTURBED);
        break;
    default:
        report(stop, plain[call->meaning], ASK_STAT);
    }
    return true;
}

bool syscalls_are_native(uint32_t architecture) {
    return architecture == NATIVE_ABI;
}

static bool is_foreign(const struct seccomp_data *data) {
    enum { X32_CALLS = 0x40000000 };
    return data->arch != NATIVE_ABI || data->nr >= X32_CALLS;
}

/* NULL if the table lacks it. */
static const struct call *find_call(int number) {
    for (size_t i = 0; i < COUNT(calls); i++)
        if (calls[i].number == number)
            return &calls[i];
    return NULL;
}

bool syscalls_report(struct policy *policy, pid_t pid, const struct seccomp_data *data) {
    if (is_foreign(data)) {
        policy_refuse(policy, REASON_FOREIGN_ABI, NULL, true);
        return true;
    }
    const struct call *call = find_call(data->nr);
    if (!call) {
        if (data->nr > 0 && !policy->bypass.reason)
            policy_refuse(policy, REASON_SYSTEM_CALL,
                          arena_format(policy->arena, "number %d", data->nr), false);
        return true;
    }
    struct stop stop;
    stop.policy = policy;
    stop.call = call;
    stop.data = data;
    stop.event = (struct event){.pid = pid};
    if (read_place(&stop, call->directory, call->path, stop.path, &stop.event.at) &&
        dispatch(&stop))
        return true;
    int error = errno;
    policy_refuse(policy, REASON_UNREADABLE, "a path in the memory of one of its processes", false);
    return error == EFAULT || error == ENAMETOOLONG;
}

/* Whether the filter would have stopped it. */
static bool is_of_interest(const struct seccomp_data *data) {
    const struct call *call = find_call(data->nr);
    if (!call)
        return data->nr > LAST_KNOWN_CALL;
    if (call->meaning == STAT && call->flags)
        return !(data->args[call->flags - 1] & AT_EMPTY_PATH);
    if (call->meaning == READ)
        return !(uint32_t)data->args[0];
    return call->meaning != GETCWD && call->meaning != HARMLESS;
}

struct call_paths syscalls_paths(const struct seccomp_data *data) {
    if (is_foreign(data) || !is_of_interest(data))
        return (struct call_paths){.are_unknown = is_foreign(data)};
    const struct call *call = find_call(data->nr);
    if (!call || call->meaning == UNMODELLED || call->meaning == DISTURBED)
        return (struct call_paths){.are_unknown = true};
    struct call_paths paths = {{call->directory, call->path},
                               .opens = call->meaning == OPEN || call->meaning == OPEN_HOW,
                               .reads_link = call->meaning == READLINK};
    if (call->meaning == RENAME)
        paths.second = (struct path_argument){call->directory ? call->extra - 1U : 0, call->extra};
    return paths;
}

static bool may_be_libc(const struct seccomp_data *data) {
    return data->nr == SYS_gettid || data->nr == SYS_sched_getaffinity ||
           (data->nr == SYS_prlimit64 && (int)data->args[1] == RLIMIT_STACK) ||
           (data->nr == SYS_getrandom && data->args[1] == sizeof(long) &&
            (unsigned)data->args[2] == GRND_NONBLOCK);
}

static bool is_redirection(const struct seccomp_data *data) {
#ifdef SYS_dup2
    bool duplicates = data->nr == SYS_dup2 || data->nr == SYS_dup3;
#else
    bool duplicates = data->nr == SYS_dup3;
#endif
    return duplicates &&
           ((int)data->args[1] == STDOUT_FILENO || (int)data->args[1] == STDERR_FILENO);
}

static void report_pathless(struct policy *policy, pid_t pid, const struct seccomp_data *data) {
    for (size_t i = 0; i < COUNT(questions); i++)
        if (questions[i].number == data->nr)
            unknowns_note_call(&policy->unknowns, pid, questions[i].hidden, may_be_libc(data));
    for (size_t i = 0; i < COUNT(transfers); i++) {
        if (transfers[i].number == data->nr && transfers[i].from)
            policy_descriptor(policy, pid, (int)data->args[transfers[i].from - 1], USE_TO_READ);
        if (transfers[i].number == data->nr && transfers[i].to)
            policy_descriptor(policy, pid, (int)data->args[transfers[i].to - 1], USE_TO_WRITE);
    }
    if (data->nr == SYS_ioctl && (uint32_t)data->args[1] == FICLONE)
        policy_descriptor(policy, pid, (int)data->args[0], USE_TO_WRITE);
    if (is_redirection(data))
        policy_descriptor(policy, pid, (int)data->args[0], USE_TO_REDIRECT);
    /* A signal to a process of the step's own has no effect outside it. */
    if (data->nr == SYS_kill && !unknowns_have(&policy->unknowns, (pid_t)data->args[0]))
        policy_refuse_side_effect(policy, REASON_SYSTEM_CALL, "kill");
}

bool syscalls_report_traced(struct policy *policy, pid_t pid, const struct seccomp_data *data) {
    if (is_foreign(data))
        return syscalls_report(policy, pid, data);
    report_pathless(policy, pid, data);
    return !is_of_interest(data) || syscalls_report(policy, pid, data);
}

#endif
