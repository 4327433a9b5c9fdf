#include "cache/ipc/protocol.h"

#include "cache/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

struct control {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(MOST_FILES * sizeof(int))];
};

struct item *message_add(struct arena *arena, struct message *message, const char *name) {
    struct item *item = ARENA_PUSH(arena, message->items, message->item_count);
    item->name = name;
    return item;
}

struct item message_find(const struct message *message, const char *name) {
    for (size_t i = 0; i < message->item_count; i++)
        if (!strcmp(message->items[i].name, name))
            return message->items[i];
    return (struct item){.name = "", .data = {"", 0}};
}

void message_close_files(struct message *message) {
    while (message->file_count)
        close_fd(&message->files[--message->file_count]);
}

struct bytes message_encode(struct arena *arena, const struct message *message) {
    struct buffer buffer = {.arena = arena};
    put_number(&buffer, message->kind);
    put_number(&buffer, message->number);
    put_string(&buffer, message->text ? message->text : "");
    put_number(&buffer, message->item_count);
    for (size_t i = 0; i < message->item_count; i++) {
        const struct item *item = &message->items[i];
        put_string(&buffer, item->name ? item->name : "");
        put_cas_digest(&buffer, item->digest);
        put_number(&buffer, item->number);
        put_bytes(&buffer, item->data);
    }
    return buffer_bytes(&buffer);
}

bool message_decode(struct arena *arena, struct bytes encoded, struct message *message) {
    struct reader reader = reader_of(encoded);
    uint64_t kind = get_number(&reader);
    message->kind = kind < MESSAGE_KIND_COUNT ? (enum message_kind)kind : MESSAGE_FAILED;
    message->number = get_number(&reader);
    message->text = get_string(&reader);
    message->items = NULL;
    message->item_count = 0;
    for (size_t left = get_count(&reader); left && !reader.failed; left--) {
        struct item *item = message_add(arena, message, get_string(&reader));
        item->digest = get_cas_digest(&reader);
        item->number = get_number(&reader);
        item->data = get_bytes(&reader);
    }
    return !reader.failed && kind < MESSAGE_KIND_COUNT;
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
    if (message->file_count) {
        size_t length = message->file_count * sizeof(int);
        header.msg_control = control.bytes;
        header.msg_controllen = CMSG_SPACE(length);
        struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
        rights->cmsg_len = CMSG_LEN(length);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(rights), message->files, length);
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
    /* Most messages are beats, for which a block of the heap's would cost more than the sending. */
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
        if (message->file_count < MOST_FILES)
            message->files[message->file_count++] = fd;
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
    *message = (struct message){.text = ""};
    if (receive_frame(arena, socket, message, patience_ms))
        return true;
    message_close_files(message);
    return false;
}
