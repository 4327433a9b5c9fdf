#include "cache/agent/keyed/messages.h"

#include <stdlib.h>

void *proto_new(struct arena *arena, const ProtobufCMessageDescriptor *type) {
    void *message = arena_alloc(arena, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

struct bytes proto_pack(struct arena *arena, const void *message) {
    char *data = arena_alloc(arena, protobuf_c_message_get_packed_size(message));
    return (struct bytes){data, protobuf_c_message_pack(message, (uint8_t *)data)};
}

static void *allocate_within(void *allowance, size_t size) {
    size_t *left = allowance;
    if (size > *left)
        return NULL;
    *left -= size;
    return malloc(size ? size : 1);
}

static void release(void *allowance, void *memory) {
    (void)allowance;
    free(memory);
}

void *proto_unpack(const ProtobufCMessageDescriptor *type, struct bytes packed) {
    size_t allowance = 4 * packed.size + (1 << 20);
    ProtobufCAllocator allocator = {allocate_within, release, &allowance};
    return protobuf_c_message_unpack(type, &allocator, packed.size, (const uint8_t *)packed.data);
}

void proto_free(void *message) {
    protobuf_c_message_free_unpacked(message, NULL);
}

proto_digest *proto_digest_of(struct arena *arena, struct cas_digest digest) {
    proto_digest *message = proto_new(arena, V2_TYPE(digest));
    message->hash = cas_digest_hex(arena, digest);
    message->size_bytes = (int64_t)digest.size;
    return message;
}

bool proto_digest_read(const proto_digest *message, struct cas_digest *digest) {
    return message && cas_digest_parse(message->hash, message->size_bytes, digest);
}
