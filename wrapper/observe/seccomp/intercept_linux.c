#include "wrapper/observe/seccomp/intercept.h"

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

bool intercept_install(const struct intercept *intercept, int socket) {
    struct sock_fprog filter =
        syscalls_filter(intercept->policy->arena, intercept->policy->redirect.top);
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    if (!filter.len || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return false;
    int listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
    bool sent = listener >= 0 && send_descriptor(socket, listener);
    /* Were the monitor to die, this copy would keep the exec waiting for ever. */
    close_fd(&listener);
    return sent;
}

bool intercept_attach(struct intercept *intercept, int socket) {
    if ((intercept->fd = receive_descriptor(socket)) < 0)
        return false;
    ioctl(intercept->fd, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
    return true;
}

/* Returns whether the process may go on. */
static bool report(struct intercept *intercept, pid_t pid, const struct seccomp_data *call) {
    if (!intercept->policy)
        return true;
    if (!syscalls_report(intercept->policy, pid, call) && !intercept->proven)
        intercept->broken = true;
    if (intercept->policy->gives_up && intercept->policy->bypass.reason)
        intercept->policy->observations.rerun = RERUN_UNOBSERVED;
    return !intercept->broken && !intercept->policy->observations.rerun;
}

/* A call that is not understood would reach the system's own files, so the step ends there. */
static bool keep_to_redirect(struct intercept *intercept, const struct seccomp_notif *request,
                             struct seccomp_notif_resp *response) {
    struct policy *policy = intercept->policy;
    bool kept = emulate_call(policy, intercept->fd, request, response);
    policy->took_redirect = false;
    if (!kept)
        policy->observations.rerun = RERUN_UNOBSERVED;
    return kept;
}

bool intercept_answer(struct intercept *intercept) {
    struct seccomp_notif request = {0};
    if (ioctl(intercept->fd, SECCOMP_IOCTL_NOTIF_RECV, &request) != 0) {
        intercept->broken |= errno != EINTR && errno != ENOENT;
        return false;
    }
    if (!report(intercept, (pid_t)request.pid, &request.data))
        return false;
    struct seccomp_notif_resp response = {request.id, 0, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    if (intercept->policy && intercept->policy->denial) {
        response =
            (struct seccomp_notif_resp){.id = request.id, .error = -intercept->policy->denial};
        intercept->policy->denial = 0;
    }
    if (intercept->policy && intercept->policy->redirect.top &&
        !keep_to_redirect(intercept, &request, &response))
        return false;
    int result;
    do
        result = ioctl(intercept->fd, SECCOMP_IOCTL_NOTIF_SEND, &response);
    while (result != 0 && errno == EINTR);
    /* Linux 5.0 to 5.4 has listeners, but rejects CONTINUE. */
    intercept->broken |= result != 0 && errno != ENOENT;
    intercept->proven |= result == 0;
    return result == 0;
}

#endif
