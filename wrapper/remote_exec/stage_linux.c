#include "wrapper/remote_exec/stage.h"

#ifdef __linux__

#include "cache/util/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

static const char input_root[] = "view";

/* A copy, since inputs may be hard links into the worker's cache, and their times matter. */
static bool place_file(const struct node *node, const char *path) {
    struct timespec time = {node->mtime_ns / NS_PER_SECOND, node->mtime_ns % NS_PER_SECOND};
    int from = *node->target ? open(node->target, O_RDONLY | O_CLOEXEC) : -1;
    int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, node->executable ? 0755 : 0644);
    bool placed = to >= 0 && (!*node->target || copy_from(from, &(uint64_t){0}, to)) &&
                  futimens(to, (struct timespec[]){time, time}) == 0;
    close_fd(&from);
    close_fd(&to);
    return placed;
}

/* With all that is mounted below it. Before Linux 5.12 it stays as it is. */
static void make_read_only(const char *path) {
    enum { CALL_MOUNT_SETATTR = 442, RECURSIVE = 0x8000, READ_ONLY = 1 };
    const uint64_t attributes[4] = {READ_ONLY};
    syscall(CALL_MOUNT_SETATTR, AT_FDCWD, path, RECURSIVE, attributes, sizeof attributes);
}

static bool place(const struct node *node, const char *path) {
    if (node->kind == NODE_FILE)
        return place_file(node, path);
    if (node->kind == NODE_LINK)
        return symlink(node->target, path) == 0;
    /* An existing folder lies in a borrowed one, and must not be shared with other actions. */
    if (mkdir(path, 0755) != 0)
        return errno == EEXIST && mount("tmpfs", path, "tmpfs", 0, NULL) == 0;
    if (node->kind == NODE_FOLDER)
        return true;
    /* A folder that the worker lacks stays empty, and the facts will show it. */
    if (mount(node->path, path, NULL, MS_BIND | MS_REC, NULL) != 0)
        return errno == ENOENT;
    make_read_only(path);
    return true;
}

static bool write_text(const char *path, const char *text) {
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool written = fd >= 0 && write_all(fd, text, strlen(text));
    close_fd(&fd);
    return written;
}

static bool enter_namespace(struct arena *arena) {
    const char *user = arena_format(arena, "%u %u 1", geteuid(), geteuid());
    const char *group = arena_format(arena, "%u %u 1", getegid(), getegid());
    bool entered =
        unshare(CLONE_NEWNS) == 0 ||
        (unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && write_text("/proc/self/setgroups", "deny") &&
         write_text("/proc/self/uid_map", user) && write_text("/proc/self/gid_map", group));
    return entered && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

/* A child tries, since a user namespace that turns out to allow no mount cannot be left. */
static bool may_use_namespace(struct arena *arena) {
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(!enter_namespace(arena) ||
              mount("/dev", input_root, NULL, MS_BIND | MS_REC, NULL) != 0 ||
              chroot(input_root) != 0);
    return child > 0 && waitpid(child, &status, 0) == child && !status;
}

static const char *enter_by_namespace(struct arena *arena, const struct job *job) {
    if (!enter_namespace(arena))
        return "its mount namespace";
    for (const struct node *node = job->nodes; node < job->nodes + job->node_count; node++)
        if (!place(node, arena_concat(arena, input_root, node->path)))
            return node->path;
    return chroot(input_root) == 0 && chdir(job->cwd) == 0 ? NULL : job->cwd;
}

static bool borrow(struct redirect *redirect, const char *path) {
    strvec_push(redirect->arena, &redirect->borrowed, path);
    return symlink(path, arena_concat(redirect->arena, redirect->top, path)) == 0;
}

/* One by one, which leaves room for the client's /dev/shm. */
static bool borrow_devices(struct redirect *redirect) {
    static const char *const devices[] = {"/dev/null",    "/dev/zero",   "/dev/random",
                                          "/dev/urandom", "/dev/tty",    "/dev/fd",
                                          "/dev/stdin",   "/dev/stdout", "/dev/stderr"};
    bool placed = mkdir(arena_concat(redirect->arena, redirect->top, "/dev"), 0755) == 0;
    for (size_t i = 0; placed && i < COUNT(devices); i++)
        placed = borrow(redirect, devices[i]);
    return placed;
}

static bool place_for_redirect(struct redirect *redirect, const struct node *node) {
    const char *path = arena_concat(redirect->arena, redirect->top, node->path);
    if (node->kind == NODE_BORROWED)
        return strcmp(node->path, "/dev") != 0 ? borrow(redirect, node->path)
                                               : borrow_devices(redirect);
    if (node->kind == NODE_LINK && *node->target == '/')
        return symlink(arena_concat(redirect->arena, redirect->top, node->target), path) == 0;
    return node->kind == NODE_FOLDER ? mkdir(path, 0755) == 0 : place(node, path);
}

static const char *enter_by_redirect(const struct job *job, struct redirect *redirect) {
    struct arena *arena = redirect->arena;
    char top[PATH_MAX];
    if (!realpath(input_root, top))
        return "its input root";
    redirect->top = arena_string(arena, top);
    for (const struct node *node = job->nodes; node < job->nodes + job->node_count; node++)
        if (!place_for_redirect(redirect, node))
            return node->path;
    if (chdir(arena_concat(arena, top, job->cwd)) != 0)
        return job->cwd;
    bool is_sent = *job->compiler != '/' || redirect_real(redirect, job->compiler) != job->compiler;
    errno = EPERM;
    return is_sent ? "it takes a namespace to run a compiler that is sent along" : NULL;
}

const char *stage_enter(const struct job *job, struct redirect *redirect) {
    if (mkdir(input_root, 0755) != 0)
        return "its input root cannot be written";
    return may_use_namespace(redirect->arena) ? enter_by_namespace(redirect->arena, job)
                                              : enter_by_redirect(job, redirect);
}

#endif
