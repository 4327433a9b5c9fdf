/* The EVP interface would bring all of OpenSSL into the static wrapper. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include "cache/util/sha256.h"

#include "cache/util/files.h"

#include <errno.h>

static const char digits[] = "0123456789abcdef";

struct hasher hasher_new(void) {
    struct hasher hasher = {.size = 0};
    SHA256_Init(&hasher.state);
    return hasher;
}

void hasher_add(struct hasher *hasher, struct bytes bytes) {
    SHA256_Update(&hasher->state, bytes.data, bytes.size);
    hasher->size += bytes.size;
}

struct cas_digest hasher_finish(struct hasher *hasher) {
    struct cas_digest digest = {.size = hasher->size};
    SHA256_Final(digest.hash, &hasher->state);
    return digest;
}

struct cas_digest cas_digest_of(struct bytes bytes) {
    struct hasher hasher = hasher_new();
    hasher_add(&hasher, bytes);
    return hasher_finish(&hasher);
}

bool cas_digest_file(int fd, uint64_t offset, uint64_t size, int copy, struct cas_digest *digest) {
    char piece[64 * 1024];
    struct hasher hasher = hasher_new();
    while (hasher.size < size) {
        size_t wanted = size - hasher.size < sizeof piece ? size - hasher.size : sizeof piece, got;
        errno = EIO;
        if (!read_at(fd, piece, wanted, offset + hasher.size, &got) || got != wanted ||
            (copy >= 0 && !write_all(copy, piece, got)))
            return false;
        hasher_add(&hasher, (struct bytes){piece, got});
    }
    *digest = hasher_finish(&hasher);
    return true;
}

char *cas_digest_hex(struct arena *arena, struct cas_digest digest) {
    char *text = arena_alloc(arena, 2 * SHA256_SIZE + 1);
    for (size_t i = 0; i < SHA256_SIZE; i++) {
        text[2 * i] = digits[digest.hash[i] >> 4];
        text[2 * i + 1] = digits[digest.hash[i] & 15];
    }
    return text;
}

bool cas_digest_parse(const char *hex, int64_t size, struct cas_digest *digest) {
    if (size < 0 || strlen(hex) != 2 * SHA256_SIZE || hex[strspn(hex, digits)])
        return false;
    digest->size = (uint64_t)size;
    for (size_t i = 0; i < SHA256_SIZE; i++)
        digest->hash[i] = (unsigned char)((strchr(digits, hex[2 * i]) - digits) << 4 |
                                          (strchr(digits, hex[2 * i + 1]) - digits));
    return true;
}

void put_cas_digest(struct buffer *buffer, struct cas_digest digest) {
    put_bytes(buffer, (struct bytes){(const char *)digest.hash, SHA256_SIZE});
    put_number(buffer, digest.size);
}

struct cas_digest get_cas_digest(struct reader *reader) {
    struct bytes hash = get_bytes(reader);
    struct cas_digest digest = {.size = get_number(reader)};
    if (hash.size == SHA256_SIZE)
        memcpy(digest.hash, hash.data, SHA256_SIZE);
    else
        reader->failed = true;
    return digest;
}
