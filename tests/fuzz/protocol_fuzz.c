/* The agent's protocol: bytes arrive on a socket, and each message must survive being sent on. */
#include "tests/fuzz/harness.h"

#include "cache/ipc/protocol.h"

#include <errno.h>
#include <sys/socket.h>

enum { FITS_A_SOCKET = 16 * 1024 };

void fuzz_seeds(struct arena *arena) {
    struct buffer stream = {.arena = arena};
    for (int kind = 0; kind < MESSAGE_KIND_COUNT; kind++) {
        struct file_list files = {0};
        struct cas_digest key = cas_digest_of(bytes_of("a"));
        for (int i = 0; i <= kind % 3; i++)
            file_list_add(arena, &files, RECORD_FILE, key)->content = bytes_of("data");
        struct message message = {
            kind,
            .failure = {FAULT_SLOW, "text"},
            .settings = {"name", ARENA_NEW(arena, struct setting, SETTING_COUNT)},
            .need = {&key.size, 1},
            .lookup = {&key, 1, true},
            .publication = {key, key, files},
            .execution = {strvec_split(arena, "a b", ' '), "step", "a.c", files, true},
            .download = {300, files, "flaw"}};
        struct bytes body = message_encode(arena, &message);
        stream.size = kind % 2 ? stream.size : 0;
        put_word(&stream, body.size);
        buffer_add(&stream, body.data, body.size);
        seed(buffer_bytes(&stream));
    }
}

static void send_on(struct arena *arena, const int ends[2], const struct message *message) {
    struct message again;
    REQUIRE(message_send(ends[1], message, 0) && message_receive(arena, ends[0], &again, 0));
    REQUIRE(digest_equal(digest_of(message_encode(arena, message), 0),
                         digest_of(message_encode(arena, &again), 0)));
}

void fuzz_one(struct arena *arena, struct bytes input) {
    int ends[2];
    struct message message;
    if (input.size > FITS_A_SOCKET)
        return;
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    REQUIRE(write_all(ends[0], input.data, input.size) && shutdown(ends[0], SHUT_WR) == 0);
    while (message_receive(arena, ends[1], &message, 0)) {
        REQUIRE(message.kind < MESSAGE_KIND_COUNT);
        send_on(arena, ends, &message);
    }
    REQUIRE(errno == ECONNRESET || errno == EMSGSIZE || errno == EBADMSG);
    close_fd(&ends[0]);
    close_fd(&ends[1]);
}
