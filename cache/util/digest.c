#include "cache/util/digest.h"

#include "cache/util/files.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct digest digest_of(struct bytes bytes, uint64_t seed) {
    XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.data, bytes.size, seed);
    return (struct digest){hash.low64, hash.high64};
}

uint64_t hash_of(const void *data, size_t size, uint64_t seed) {
    return XXH3_64bits_withSeed(data, size, seed);
}

bool digest_file(int fd, struct digest *digest) {
    char block[64 * 1024];
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_128bits_reset(&state);
    size_t got = sizeof block;
    for (uint64_t offset = 0; got == sizeof block; offset += got) {
        if (!read_at(fd, block, sizeof block, offset, &got))
            return false;
        XXH3_128bits_update(&state, block, got);
    }
    XXH128_hash_t hash = XXH3_128bits_digest(&state);
    *digest = (struct digest){hash.low64, hash.high64};
    return true;
}

struct digester {
    XXH3_state_t state;
};

struct digester *digester_new(struct arena *arena) {
    enum { ALIGNMENT = _Alignof(struct digester) };
    char *memory = arena_alloc(arena, sizeof(struct digester) + ALIGNMENT);
    struct digester *digester = (void *)(memory + (ALIGNMENT - (uintptr_t)memory % ALIGNMENT));
    XXH3_128bits_reset(&digester->state);
    return digester;
}

void digester_add(struct digester *digester, struct bytes bytes) {
    XXH3_128bits_update(&digester->state, bytes.data, bytes.size);
}

struct digest digester_finish(struct digester *digester) {
    XXH128_hash_t hash = XXH3_128bits_digest(&digester->state);
    XXH3_128bits_reset(&digester->state);
    return (struct digest){hash.low64, hash.high64};
}

char *digest_hex(struct arena *arena, struct digest digest) {
    char *text = arena_alloc(arena, 2 * DIGEST_SIZE + 1);
    for (int i = 0; i < DIGEST_SIZE; i++) {
        text[i] = "0123456789abcdef"[(digest.high >> (60 - 4 * i)) & 15];
        text[DIGEST_SIZE + i] = "0123456789abcdef"[(digest.low >> (60 - 4 * i)) & 15];
    }
    return text;
}

void digest_store(void *to, struct digest digest) {
    word_store(to, digest.low);
    word_store((char *)to + sizeof digest.low, digest.high);
}

struct digest digest_load(const void *from) {
    return (struct digest){word_load(from), word_load((const char *)from + sizeof(uint64_t))};
}

void put_digest(struct buffer *buffer, struct digest digest) {
    put_word(buffer, digest.low);
    put_word(buffer, digest.high);
}

struct digest get_digest(struct reader *reader) {
    uint64_t low = get_word(reader);
    return (struct digest){low, get_word(reader)};
}
