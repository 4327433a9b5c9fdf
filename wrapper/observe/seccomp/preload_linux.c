#include "wrapper/observe/seccomp/preload.h"

#ifdef __linux__

#include "cache/util/os.h"
#include "cache/util/paths.h"
#include "wrapper/observe/preload/shared.h"
#include "wrapper/observe/seccomp/syscalls.h"
#include "wrapper/process/tuning.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const unsigned char library[] = {
#include "wrapper/observe/preload/library.inc"
};

/* The gate is a function of four arguments for the system call, and then its number. */
#if defined(__x86_64__) && !defined(__ILP32__)
static const char native_loader[] = "ld-linux-x86-64.so.2";
/* mov %rcx, %r10; mov %r8, %rax; syscall; ret */
static const uint8_t gate[] = {0x49, 0x89, 0xca, 0x4c, 0x89, 0xc0, 0x0f, 0x05, 0xc3};
#elif defined(__aarch64__) && !defined(__AARCH64EB__)
static const char native_loader[] = "ld-linux-aarch64.so.1";
/* mov x8, x4; svc 0; ret */
static const uint32_t gate[] = {0xaa0403e8, 0xd4000001, 0xd65f03c0};
#else
/* The table of system calls knows no other architecture, so no program starts under the filter. */
static const char native_loader[] = "";
static const uint8_t gate[] = {0};
#endif

_Static_assert(sizeof library <= GATE_OFFSET, "the library ends before the gate");

/* Far from those that make may have named to gcc as its jobserver, and then closed. */
enum { LOWEST_DESCRIPTOR = 200 };

/* The library would hide the functions of another, or show in what the loader prints. */
static bool loader_has_other_orders(void) {
    for (char **variable = environ; *variable; variable++)
        if (after_prefix(*variable, "LD_") &&
            matches_any(*variable, "LD_PRELOAD=?* LD_AUDIT=?* LD_DEBUG=* LD_TRACE_* LD_PROFILE=*"))
            return true;
    return access("/etc/ld.so.preload", F_OK) == 0;
}

/* A security policy may forbid running code from such a file, and the loader would say so. */
static bool can_run(struct arena *arena, int fd) {
    void *code = mmap(NULL, GATE_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, GATE_OFFSET);
    return code != MAP_FAILED && munmap(code, GATE_SIZE) == 0 &&
           access(arena_format(arena, "/proc/self/fd/%d", fd), R_OK) == 0;
}

void preload_start(struct policy *policy, bool uses_huge_pages) {
    if (!tuning_is_unlimited() || loader_has_other_orders())
        return;
    struct preload_shared *shared = MAP_FAILED;
    int low = os_memory_file(), fd = fcntl(low, F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR);
    close_fd(&low);
    if (fd >= 0 && ftruncate(fd, SHARED_OFFSET + sizeof *shared) == 0 &&
        write_all(fd, library, sizeof library) &&
        pwrite(fd, gate, sizeof gate, GATE_OFFSET) == sizeof gate && can_run(policy->arena, fd))
        shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, SHARED_OFFSET);
    if (shared == MAP_FAILED) {
        close_fd(&fd);
        return;
    }
    shared->uses_huge_pages = uses_huge_pages;
    policy->preload = (struct preload){
        shared, fd, arena_format(policy->arena, PRELOAD_VARIABLE "%d", fd), .taken = 0};
    recorder_share_listings(policy->recorder, &shared->names);
}

bool preload_install(const struct preload *preload) {
    return !preload->shared ||
           (fcntl(preload->fd, F_SETFD, 0) == 0 && putenv((char *)preload->variable) == 0);
}

static void run_again(struct policy *policy) {
    if (policy->preload.shared && !policy->observations.rerun)
        policy->observations.rerun = RERUN_WITHOUT_PRELOAD;
}

void preload_check_loader(struct policy *policy, const char *loader) {
    if (strcmp(path_name(loader), native_loader) != 0)
        run_again(policy);
}

bool preload_check_open(struct policy *policy, pid_t pid, const char *path) {
    struct stat theirs, ours;
    if (!policy->preload.shared)
        return false;
    /* A program that was built with AddressSanitizer refuses to start behind another library. */
    if (pid == policy->preload.last_loaded && pid != policy->preload.shared->last_started &&
        matches_any(path_name(path), "libasan.so.* libclang_rt.asan*.so"))
        run_again(policy);
    if (strcmp(path, strchr(policy->preload.variable, '/')) != 0)
        return false;
    policy->preload.last_loaded = pid;
    if (!process_stat_descriptor(pid, policy->preload.fd, &theirs) ||
        fstat(policy->preload.fd, &ours) != 0 || !same_file(&theirs, &ours))
        run_again(policy);
    return true;
}

static void report_entry(struct policy *policy, const struct log_entry *entry, const char *path) {
    static const unsigned asks[] = {[LOGGED_STAT] = ASK_STAT,
                                    [LOGGED_LSTAT] = ASK_LSTAT,
                                    [LOGGED_ACCESS] = ASK_STAT,
                                    [LOGGED_READLINK] = ASK_READLINK};
    /* This is nearly every entry of a step with many include folders. The policy has seen the first
     * in that directory, and would treat this one alike. */
    if (entry->presence == IS_UNLISTED && entry->call == LOGGED_OPEN &&
        !(entry->flags & ~(uint64_t)(O_NOCTTY | O_CLOEXEC)) &&
        record_sibling(policy->recorder, path))
        return;
    struct event event = {entry->pid,
                          ACTION_OPEN,
                          {AT_FDCWD, path},
                          .flags = (unsigned)entry->flags,
                          .was_absent = entry->presence != IS_PRESENT,
                          .was_unlisted = entry->presence == IS_UNLISTED};
    if (entry->call != LOGGED_OPEN) {
        event.action = ACTION_ASK;
        event.flags = asks[entry->call] | syscalls_access_asks(entry->flags);
    }
    if (!event.was_absent && !policy->bypass.reason)
        recorder_note_entry(policy->recorder, path, (const struct stat *)(entry + 1));
    policy_event(policy, &event);
}

/* A compiler that is about to crash may have written anything there. */
static bool report_next(struct policy *policy, size_t end) {
    struct preload *preload = &policy->preload;
    const char *start = preload->shared->log + preload->taken;
    const struct log_entry *entry = (const struct log_entry *)start;
    if (end > LOG_SIZE || end < preload->taken + sizeof *entry)
        return false;
    size_t path_at = sizeof *entry + (entry->presence == IS_PRESENT ? sizeof(struct stat) : 0);
    if (entry->size <= path_at || entry->size > end - preload->taken ||
        entry->size % _Alignof(struct log_entry) || entry->call > LOGGED_READLINK ||
        !memchr(start + path_at, '\0', entry->size - path_at))
        return false;
    preload->taken += entry->size;
    report_entry(policy, entry, start + path_at);
    return true;
}

void preload_report(struct policy *policy) {
    struct preload *preload = &policy->preload;
    struct preload_shared *shared = preload->shared;
    if (!shared || !shared->log_size)
        return;
    bool has_lock = !atomic_exchange(&shared->is_busy, true);
    for (size_t end = shared->log_size; preload->taken != end;) {
        if (!report_next(policy, end)) {
            policy_refuse(policy, REASON_UNREADABLE, "the log of its lookups", false);
            preload->taken = end;
            break;
        }
    }
    if (has_lock) {
        shared->log_size = preload->taken = 0;
        shared->is_busy = false;
    }
}

void preload_update(struct policy *policy, bool is_over) {
    if (!policy->preload.shared)
        return;
    /* A relative path in the log could be resolved only while its process lives. */
    if (policy->changed_directory)
        policy->preload.shared->is_off = true;
    /* The recorder does not hear of all that an uncacheable step writes. */
    if (policy->bypass.reason ? !recorder_withdraw_listings(policy->recorder)
                              : is_over && !recorder_confirm_listings(policy->recorder))
        policy->observations.was_misled = true;
    policy->observations.was_misled &= !is_over || recorder_can_undo(policy->recorder);
}

#endif
