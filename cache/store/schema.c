#include "cache/store/schema.h"

static void add_number(struct key *key, uint64_t number) {
    word_store(key->data + key->size, __builtin_bswap64(number));
    key->size += sizeof number;
}

static struct key digest_key(char kind, struct digest digest) {
    struct key key = {{kind}, 1 + DIGEST_SIZE};
    digest_store(key.data + 1, digest);
    return key;
}

struct key entry_key(char kind, const struct entry_id *id) {
    struct key key = digest_key(kind, id->key.family);
    add_number(&key, id->key.variant);
    add_number(&key, ~id->serial);
    return key;
}

bool entry_key_parse(struct bytes key, struct entry_id *id) {
    if (key.size != ENTRY_KEY_SIZE)
        return false;
    id->key.family = digest_load(key.data + 1);
    id->key.variant = __builtin_bswap64(word_load(key.data + FAMILY_PREFIX_SIZE));
    id->serial = ~__builtin_bswap64(word_load(key.data + VARIANT_PREFIX_SIZE));
    return true;
}

struct key tick_key(uint64_t tick) {
    struct key key = {{'L'}, 1};
    add_number(&key, tick);
    return key;
}

struct key references_key(struct digest digest) {
    return digest_key('R', digest);
}

struct key chunk_key(struct digest digest, uint64_t index) {
    struct key key = digest_key('B', digest);
    add_number(&key, index);
    return key;
}

struct key key_copy(struct bytes key) {
    struct key copy = {.size = key.size < sizeof copy.data ? key.size : sizeof copy.data};
    memcpy(copy.data, key.data, copy.size);
    return copy;
}

struct bytes header_encode(struct arena *arena, const struct header *header) {
    struct buffer value = {.arena = arena};
    put_word(&value, header->number);
    put_number(&value, header->blob_count);
    for (size_t i = 0; i < header->blob_count; i++) {
        put_digest(&value, header->blobs[i].digest);
        put_number(&value, header->blobs[i].size);
    }
    put_bytes(&value, header->content);
    return buffer_bytes(&value);
}

bool header_decode(struct arena *arena, struct bytes value, struct header *header) {
    struct reader reader = reader_of(value);
    header->number = get_word(&reader);
    header->blob_count = get_count(&reader);
    header->blobs = ARENA_NEW(arena, struct blob, header->blob_count);
    for (size_t i = 0; i < header->blob_count; i++) {
        header->blobs[i].digest = get_digest(&reader);
        header->blobs[i].size = get_number(&reader);
    }
    header->content = get_bytes(&reader);
    return !reader.failed;
}
