#include "wrapper/compiler/key_fields.h"

const char *field_for_content(struct arena *arena, const char *name, struct digest digest) {
    return arena_concat(arena, arena_concat(arena, FIELD_CONTENT, digest_hex(arena, digest)), name);
}

struct digest fields_digest(struct arena *arena, struct strvec fields) {
    struct buffer buffer = {.arena = arena};
    put_strvec(&buffer, fields);
    return digest_of(buffer_bytes(&buffer), 0);
}

struct strvec fields_of_kind(struct arena *arena, const char *kind, struct strvec strings) {
    struct strvec fields = {0};
    for (size_t i = 0; i < strings.count; i++)
        strvec_push(arena, &fields, arena_concat(arena, kind, strings.items[i]));
    return fields;
}
