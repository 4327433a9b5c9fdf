#include "cache/ipc/protocol.h"

#include "cache/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

struct control {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(MOST_FILES * sizeof(int))];
};

struct named_file *file_list_add(struct arena *arena, struct file_list *list, const char *name,
                                 struct cas_digest digest) {
    struct named_file *file = ARENA_PUSH(arena, list->items, list->count);
    *file = (struct named_file){name, digest, .content = {"", 0}};
    return file;
}

void message_close_files(struct message *message) {
    while (message->fd_count)
        close_fd(&message->fds[--message->fd_count]);
}

/* One list of a message's fields serves both to write it and to read it. */
struct codec {
    struct buffer out;
    struct reader in;
    bool reads;
};

#define CODE(type, field)                                                                          \
    (codec->reads ? (void)((field) = get_##type(&codec->in)) : put_##type(&codec->out, field))
#define CODE_TEXT(field)                                                                           \
    (codec->reads ? (void)((field) = get_string(&codec->in))                                       \
                  : put_string(&codec->out, (field) ? (field) : ""))
/* Codes the length of an array, and loops over it with `i`. */
#define CODE_EACH(items, count)                                                                    \
    for (size_t i = 0, length = code_length(codec, count);                                         \
         i < length && !codec->in.failed &&                                                        \
         (!codec->reads || ARENA_PUSH(codec->out.arena, items, count));                            \
         i++)

static size_t code_length(struct codec *codec, size_t length) {
    CODE(number, length);
    return length;
}

static void code_files(struct codec *codec, struct file_list *list) {
    CODE_EACH (list->items, list->count) {
        CODE_TEXT(list->items[i].name);
        CODE(cas_digest, list->items[i].digest);
        CODE(number, list->items[i].is_executable);
        CODE(bytes, list->items[i].content);
    }
}

static void code_agent_status(struct codec *codec, struct agent_status *agent) {
    uint64_t *numbers[] = {
        &agent->pid,   &agent->queued_uploads, &agent->executing,       &agent->local_cores,
        &agent->calls, &agent->bytes_uploaded, &agent->bytes_downloaded};
    CODE_TEXT(agent->version);
    CODE_TEXT(agent->remote);
    CODE_TEXT(agent->outage);
    for (size_t i = 0; i < COUNT(numbers); i++)
        CODE(number, *numbers[i]);
}

static void code_message(struct codec *codec, struct message *message) {
    CODE(number, message->kind);
    switch (message->kind) {
    case MESSAGE_FAILED:
        CODE(number, message->failure.fault);
        CODE_TEXT(message->failure.text);
        break;
    case MESSAGE_HEARTBEAT:
        CODE(number, message->heartbeat.uploads_left);
        CODE(number, message->heartbeat.is_executing);
        break;
    case MESSAGE_NEED:
        CODE_EACH (message->need.indexes, message->need.count)
            CODE(number, message->need.indexes[i]);
        break;
    case MESSAGE_SETTINGS:
        if (codec->reads)
            message->settings.of = ARENA_NEW(codec->out.arena, struct setting, SETTING_COUNT);
        CODE_TEXT(message->settings.socket_name);
        for (int id = 0; id < SETTING_COUNT; id++) {
            CODE_TEXT(message->settings.of[id].text);
            CODE(number, message->settings.of[id].number);
        }
        break;
    case MESSAGE_FIND:
    case MESSAGE_FETCH:
        CODE(number, message->lookup.would_execute);
        CODE_EACH (message->lookup.keys, message->lookup.key_count)
            CODE(cas_digest, message->lookup.keys[i]);
        break;
    case MESSAGE_PUBLISH:
        CODE(cas_digest, message->publication.step_key);
        CODE(cas_digest, message->publication.result_key);
        code_files(codec, &message->publication.files);
        break;
    case MESSAGE_EXECUTE:
        CODE(number, message->execution.races);
        CODE_TEXT(message->execution.step_name);
        CODE_TEXT(message->execution.target);
        CODE_EACH (message->execution.command.items, message->execution.command.count)
            CODE_TEXT(message->execution.command.items[i]);
        code_files(codec, &message->execution.inputs);
        break;
    case MESSAGE_JOB_SLOT:
        CODE(number, message->job_slot);
        break;
    case MESSAGE_CHECK:
        CODE(number, message->check.tries_writing);
        CODE(number, message->check.tries_cancelling);
        break;
    case MESSAGE_DOWNLOAD:
        CODE(number, message->download.key_index);
        CODE_TEXT(message->download.flaw);
        code_files(codec, &message->download.files);
        break;
    case MESSAGE_AGENT_STATUS:
        code_agent_status(codec, &message->agent);
        break;
    case MESSAGE_SERVER_STATUS:
        CODE(number, message->server.round_trip_ms);
        CODE(number, message->server.accepts_results);
        CODE(number, message->server.executes);
        CODE(number, message->server.zstd);
        CODE(number, message->server.refuses_timeout);
        CODE(number, message->server.hides_absence);
        CODE_TEXT(message->server.write_failure);
        CODE(number, message->server.cannot_cancel);
        break;
    default:
        break;
    }
}

struct bytes message_encode(struct arena *arena, const struct message *message) {
    struct codec codec = {.out = {.arena = arena}};
    code_message(&codec, (struct message *)message);
    return buffer_bytes(&codec.out);
}

bool message_decode(struct arena *arena, struct bytes encoded, struct message *message) {
    struct codec codec = {{.arena = arena}, reader_of(encoded), .reads = true};
    code_message(&codec, message);
    return !codec.in.failed && (unsigned)message->kind < MESSAGE_KIND_COUNT &&
           (unsigned)message->job_slot < JOB_SLOT_KIND_COUNT;
}

/* After a call has failed: whether to make it again. */
static bool await(int socket, short events, int patience_ms) {
    if (errno != EAGAIN)
        return errno == EINTR;
    int ready = poll(&(struct pollfd){socket, events, 0}, 1, patience_ms);
    if (!ready)
        errno = ETIMEDOUT;
    return ready > 0 || errno == EINTR;
}

/* A frame is a word with the size, then the encoding. The files ride on its first byte. */
static bool send_frame(int socket, struct bytes body, const struct message *message,
                       int patience_ms) {
    char size[sizeof(uint64_t)];
    struct control control = {{0}};
    struct iovec parts[] = {{size, sizeof size}, {(void *)body.data, body.size}};
    struct msghdr header = {.msg_iov = parts, .msg_iovlen = COUNT(parts)};
    word_store(size, body.size);
    if (message->fd_count) {
        size_t length = message->fd_count * sizeof(int);
        header.msg_control = control.bytes;
        header.msg_controllen = CMSG_SPACE(length);
        struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
        rights->cmsg_len = CMSG_LEN(length);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(rights), message->fds, length);
    }
    while (parts[1].iov_len) {
        ssize_t sent = sendmsg(socket, &header, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent < 0 && !await(socket, POLLOUT, patience_ms))
            return false;
        for (struct iovec *part = parts; sent > 0; part++) {
            size_t taken = (size_t)sent < part->iov_len ? (size_t)sent : part->iov_len;
            *part = (struct iovec){(char *)part->iov_base + taken, part->iov_len - taken};
            sent -= (ssize_t)taken;
            header.msg_control = NULL;
            header.msg_controllen = 0;
        }
    }
    return true;
}

bool message_send(int socket, const struct message *message, int patience_ms) {
    /* Most messages are heartbeats, for which malloc would cost more than the sending. */
    _Alignas(max_align_t) char room[1024] = {0};
    struct arena arena = {.next = room, .left = sizeof room};
    bool sent = send_frame(socket, message_encode(&arena, message), message, patience_ms);
    int error = errno;
    arena_release(&arena);
    errno = error;
    return sent;
}

static void take_files(struct msghdr *header, struct message *message) {
    const struct cmsghdr *rights = CMSG_FIRSTHDR(header);
    size_t count = rights && rights->cmsg_type == SCM_RIGHTS
                       ? (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int)
                       : 0;
    for (size_t i = 0; i < count; i++) {
        int fd;
        memcpy(&fd, CMSG_DATA(rights) + i * sizeof fd, sizeof fd);
        fcntl(fd, F_SETFD, FD_CLOEXEC);
        if (message->fd_count < MOST_FILES)
            message->fds[message->fd_count++] = fd;
        else
            close_fd(&fd);
    }
}

static bool receive_exactly(int socket, char *into, size_t size, struct message *message,
                            int patience_ms) {
    for (size_t done = 0; done < size;) {
        struct control control;
        struct iovec rest = {into + done, size - done};
        struct msghdr header = {.msg_iov = &rest,
                                .msg_iovlen = 1,
                                .msg_control = control.bytes,
                                .msg_controllen = sizeof control.bytes};
        ssize_t got = recvmsg(socket, &header, MSG_DONTWAIT);
        if (got < 0 && await(socket, POLLIN, patience_ms))
            continue;
        if (got < 0)
            return false;
        take_files(&header, message);
        errno = got ? EMFILE : ECONNRESET;
        if (!got || (header.msg_flags & MSG_CTRUNC))
            return false;
        done += (size_t)got;
    }
    return true;
}

static bool receive_frame(struct arena *arena, int socket, struct message *message,
                          int patience_ms) {
    char word[sizeof(uint64_t)];
    if (!receive_exactly(socket, word, sizeof word, message, patience_ms))
        return false;
    uint64_t size = word_load(word);
    errno = EMSGSIZE;
    if (size > MESSAGE_LIMIT)
        return false;
    char *body = arena_alloc(arena, size);
    if (!receive_exactly(socket, body, size, message, patience_ms))
        return false;
    errno = EBADMSG;
    return message_decode(arena, (struct bytes){body, size}, message);
}

bool message_receive(struct arena *arena, int socket, struct message *message, int patience_ms) {
    *message = (struct message){0};
    if (receive_frame(arena, socket, message, patience_ms))
        return true;
    message_close_files(message);
    return false;
}
