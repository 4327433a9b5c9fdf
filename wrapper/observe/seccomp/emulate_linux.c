#include "wrapper/observe/seccomp/emulate.h"

#ifdef __linux__

#include "cache/util/paths.h"
#include "wrapper/observe/seccomp/tracee.h"
#include "wrapper/process/process.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SECCOMP_IOCTL_NOTIF_ADDFD
struct seccomp_notif_addfd {
    __u64 id;
    __u32 flags, srcfd, newfd, newfd_flags;
};
#define SECCOMP_IOCTL_NOTIF_ADDFD SECCOMP_IOW(3, struct seccomp_notif_addfd)
#endif

enum { STATX_BYTES = 256 };
enum yield { NUMBER, DESCRIPTOR, STRUCTURE, LINK_TEXT, OWN_FOLDER, FAILURE_ONLY };

/* Argument positions count from 1. A path that is not the first comes after its directory, if
 * `is_at`. `detail` is where an open's flags are, or where the answer goes. */
static const struct form {
    int number;
    enum yield yield;
    bool is_at;
    unsigned char paths[2], detail;
    size_t size;
} forms[] = {
#ifdef SYS_open
    {SYS_open, DESCRIPTOR, false, {1}, 2, 0},
    {SYS_stat, STRUCTURE, false, {1}, 2, sizeof(struct stat)},
    {SYS_lstat, STRUCTURE, false, {1}, 2, sizeof(struct stat)},
    {SYS_readlink, LINK_TEXT, false, {1}, 2, 0},
    {SYS_access, NUMBER, false, {1}, 0, 0},
    {SYS_unlink, NUMBER, false, {1}, 0, 0},
    {SYS_rmdir, NUMBER, false, {1}, 0, 0},
    {SYS_mkdir, NUMBER, false, {1}, 0, 0},
    {SYS_chmod, NUMBER, false, {1}, 0, 0},
    {SYS_rename, NUMBER, false, {1, 2}, 0, 0},
#endif
    {SYS_openat, DESCRIPTOR, true, {2}, 3, 0},
    {SYS_newfstatat, STRUCTURE, true, {2}, 3, sizeof(struct stat)},
    {SYS_statx, STRUCTURE, true, {2}, 5, STATX_BYTES},
    {SYS_statfs, STRUCTURE, false, {1}, 2, sizeof(struct statfs)},
    {SYS_readlinkat, LINK_TEXT, true, {2}, 3, 0},
    {SYS_faccessat, NUMBER, true, {2}, 0, 0},
    {SYS_faccessat2, NUMBER, true, {2}, 0, 0},
    {SYS_unlinkat, NUMBER, true, {2}, 0, 0},
    {SYS_mkdirat, NUMBER, true, {2}, 0, 0},
    {SYS_fchmodat, NUMBER, true, {2}, 0, 0},
    {SYS_renameat, NUMBER, true, {2, 4}, 0, 0},
    {SYS_renameat2, NUMBER, true, {2, 4}, 0, 0},
    {SYS_getcwd, OWN_FOLDER, false, {0}, 1, 0},
    {SYS_execve, FAILURE_ONLY, false, {1}, 0, 0},
};

struct proxy {
    struct policy *policy;
    const struct form *form;
    const struct seccomp_notif *request;
    struct seccomp_notif_resp *response;
    const char *paths[2]; /* As this process must spell them. */
    uint64_t arguments[6];
};

static pid_t caller(const struct proxy *proxy) {
    return (pid_t)proxy->request->pid;
}

static const char *respell(struct proxy *proxy, int directory, const char *path) {
    struct arena *arena = proxy->policy->arena;
    const char *own = after_prefix(path, "/proc/self/");
    if (*path == '/' && !own)
        return redirect_real(&proxy->policy->redirect, arena_string(arena, path));
    const char *base = process_descriptor(arena, caller(proxy), own ? AT_FDCWD : directory);
    if (!base || !*path)
        return NULL;
    return own ? path_join(arena, path_parent(arena, base), own) : path_join(arena, base, path);
}

static bool take_paths(struct proxy *proxy) {
    const struct form *form = proxy->form;
    for (size_t i = 0; i < COUNT(form->paths) && form->paths[i]; i++) {
        uint64_t *argument = &proxy->arguments[form->paths[i] - 1];
        char path[PATH_MAX];
        if (!syscalls_read_path(caller(proxy), *argument, path) ||
            !(proxy->paths[i] = respell(proxy, form->is_at ? (int)argument[-1] : AT_FDCWD, path)))
            return false;
        *argument = (uintptr_t)proxy->paths[i];
    }
    return true;
}

/* `result` is negative for an error, which errno has. */
static bool conclude(struct proxy *proxy, long result) {
    *proxy->response = (struct seccomp_notif_resp){
        .id = proxy->request->id, .val = result < 0 ? 0 : result, .error = result < 0 ? -errno : 0};
    return true;
}

static long call(const struct proxy *proxy) {
    const uint64_t *a = proxy->arguments;
    return syscall(proxy->form->number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

static bool hand_over(const struct proxy *proxy, const void *data, size_t size) {
    return tracee_write(caller(proxy), proxy->request->data.args[proxy->form->detail - 1], data,
                        size);
}

static bool open_for(struct proxy *proxy, int listener) {
    int fd = (int)call(proxy), theirs;
    if (fd < 0)
        return conclude(proxy, fd);
    struct seccomp_notif_addfd gift = {
        .id = proxy->request->id,
        .srcfd = (unsigned)fd,
        .newfd_flags = (unsigned)proxy->arguments[proxy->form->detail - 1] & O_CLOEXEC};
    do
        theirs = ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
    while (theirs < 0 && errno == EINTR);
    close_fd(&fd);
    return theirs >= 0 && conclude(proxy, theirs);
}

static bool describe_for(struct proxy *proxy) {
    static union {
        struct stat status;
        struct statfs system;
        char extended[STATX_BYTES];
    } answer;
    proxy->arguments[proxy->form->detail - 1] = (uintptr_t)&answer;
    long result = call(proxy);
    return conclude(proxy, result) && (result < 0 || hand_over(proxy, &answer, proxy->form->size));
}

/* Any link may lead into the redirect's folder, and those in /proc do. */
static bool read_link_for(struct proxy *proxy) {
    char text[PATH_MAX] = "";
    bool of_folder = proxy->form->yield == OWN_FOLDER;
    const char *link = of_folder ? process_descriptor(proxy->policy->arena, caller(proxy), AT_FDCWD)
                                 : proxy->paths[0];
    if (!link)
        return false;
    if (readlink(link, text, sizeof text - 1) < 0)
        return !of_folder && (!proxy->policy->took_redirect || conclude(proxy, -1));
    const char *shown = redirect_shown(&proxy->policy->redirect, text);
    if (shown == text && !proxy->policy->took_redirect)
        return true;
    size_t size = strlen(shown) + of_folder, room = proxy->arguments[proxy->form->detail];
    errno = ERANGE;
    if (size > room && of_folder)
        return conclude(proxy, -1);
    size = size < room ? size : room;
    return hand_over(proxy, shown, size) && conclude(proxy, (long)size);
}

bool emulate_call(struct policy *policy, int listener, const struct seccomp_notif *request,
                  struct seccomp_notif_resp *response) {
    const struct form *form = forms;
    while (form < forms + COUNT(forms) && form->number != request->data.nr)
        form++;
    if (form == forms + COUNT(forms))
        return !policy->took_redirect;
    bool shows_paths = form->yield == LINK_TEXT || form->yield == OWN_FOLDER;
    if (!shows_paths && !policy->took_redirect)
        return true;
    struct proxy proxy = {policy, form, request, response, {NULL}, {0}};
    memcpy(proxy.arguments, request->data.args, sizeof proxy.arguments);
    if (!take_paths(&proxy))
        return false;
    if (shows_paths)
        return read_link_for(&proxy);
    if (form->yield == FAILURE_ONLY)
        return proxy.paths[0] && access(proxy.paths[0], X_OK) != 0 && conclude(&proxy, -1);
    return form->yield == DESCRIPTOR  ? open_for(&proxy, listener)
           : form->yield == STRUCTURE ? describe_for(&proxy)
                                      : conclude(&proxy, call(&proxy));
}

#endif
