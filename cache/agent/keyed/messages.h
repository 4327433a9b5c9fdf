/* Shorter names for protobuf-c's types, and making and reading its messages in an arena. */
#pragma once

#include "cache/util/sha256.h"
#include "proto/remote_execution.pb-c.h"

#define V2(Type) Build__Bazel__Remote__Execution__V2__##Type
#define V2_TYPE(name) (&build__bazel__remote__execution__v2__##name##__descriptor)
#define V2_VALUE(NAME) BUILD__BAZEL__REMOTE__EXECUTION__V2__##NAME
#define V2_METHOD(name) "/build.bazel.remote.execution.v2." name

typedef V2(Digest) proto_digest;

void *proto_new(struct arena *arena, const ProtobufCMessageDescriptor *type);
struct bytes proto_pack(struct arena *arena, const void *message);
/* NULL if it is malformed, or would take far more memory than its size. Free it with proto_free. */
void *proto_unpack(const ProtobufCMessageDescriptor *type, struct bytes packed);
void proto_free(void *message);

proto_digest *proto_digest_of(struct arena *arena, struct cas_digest digest);
/* `message` may be NULL, which fails. */
bool proto_digest_read(const proto_digest *message, struct cas_digest *digest);

static inline struct bytes proto_bytes(ProtobufCBinaryData data) {
    return (struct bytes){data.data ? (const char *)data.data : "", data.len};
}

static inline ProtobufCBinaryData proto_data(struct bytes bytes) {
    return (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
}
