#include "wrapper/observe/seccomp/listener.h"

#ifdef __linux__

#include "wrapper/observe/seccomp/emulate.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Linux 6.6: wake the other side on this processor, which halves the cost of a round trip. */
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

struct envelope {
    char byte;
    struct iovec vector;
    struct msghdr message;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct msghdr *prepare(struct envelope *envelope) {
    *envelope = (struct envelope){.vector = {&envelope->byte, 1}};
    envelope->message = (struct msghdr){.msg_iov = &envelope->vector,
                                        .msg_iovlen = 1,
                                        .msg_control = envelope->control,
                                        .msg_controllen = sizeof envelope->control};
    return &envelope->message;
}

static bool send_descriptor(int socket, int fd) {
    struct envelope envelope;
    struct msghdr *message = prepare(&envelope);
    struct cmsghdr *header = CMSG_FIRSTHDR(message);
    header->cmsg_len = CMSG_LEN(sizeof fd);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    return sendmsg(socket, message, MSG_NOSIGNAL) == 1;
}

static int receive_descriptor(int socket) {
    struct envelope envelope;
    struct msghdr *message = prepare(&envelope);
    const struct cmsghdr *header =
        recvmsg(socket, message, MSG_CMSG_CLOEXEC) == 1 ? CMSG_FIRSTHDR(message) : NULL;
    int fd = -1;
    if (header)
        memcpy(&fd, CMSG_DATA(header), sizeof fd);
    return fd;
}

bool listener_install(const struct listener *listener, int socket) {
    struct sock_fprog filter = syscalls_filter(
        listener->policy->arena, listener->policy->redirect.top, listener->policy->preload.shared);
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    if (!filter.len || !preload_install(&listener->policy->preload) ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return false;
    int fd = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
    bool sent = fd >= 0 && send_descriptor(socket, fd);
    /* Were the monitor to die, this copy would keep the exec waiting for ever. */
    close_fd(&fd);
    return sent;
}

bool listener_attach(struct listener *listener, int socket) {
    if ((listener->fd = receive_descriptor(socket)) < 0)
        return false;
    ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
    return true;
}

/* Returns whether the process may go on. */
static bool report(struct listener *listener, pid_t pid, const struct seccomp_data *call) {
    if (!listener->policy)
        return true;
    if (!syscalls_report(listener->policy, pid, call) && !listener->proven)
        listener->broken = true;
    preload_update(listener->policy, false);
    if (listener->policy->gives_up && listener->policy->bypass.reason)
        listener->policy->observations.rerun = RERUN_UNOBSERVED;
    return !listener->broken && !listener->policy->observations.rerun;
}

/* A call that is not understood would reach the system's own files, so the step ends there. */
static bool keep_to_redirect(struct listener *listener, const struct seccomp_notif *request,
                             struct seccomp_notif_resp *response) {
    struct policy *policy = listener->policy;
    bool kept = emulate_call(policy, listener->fd, request, response);
    policy->took_redirect = false;
    if (!kept)
        policy->observations.rerun = RERUN_UNOBSERVED;
    return kept;
}

bool listener_answer(struct listener *listener) {
    struct seccomp_notif request = {0};
    if (ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_RECV, &request) != 0) {
        listener->broken |= errno != EINTR && errno != ENOENT;
        return false;
    }
    return listener_respond(listener, &request);
}

bool listener_respond(struct listener *listener, const struct seccomp_notif *request) {
    if (listener->policy)
        preload_report(listener->policy);
    if (listener->policy && held_calls_take(listener->held, request))
        return true;
    if (!report(listener, (pid_t)request->pid, &request->data))
        return false;
    struct seccomp_notif_resp response = {request->id, 0, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    if (listener->policy && listener->policy->redirect.top &&
        !keep_to_redirect(listener, request, &response))
        return false;
    int result;
    do
        result = ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_SEND, &response);
    while (result != 0 && errno == EINTR);
    /* Linux 5.0 to 5.4 has listeners, but rejects CONTINUE. */
    listener->broken |= result != 0 && errno != ENOENT;
    listener->proven |= result == 0;
    return result == 0;
}

#endif
