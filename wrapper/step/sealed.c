#include "wrapper/step/sealed.h"

#include "cache/util/sha256.h"
#include "wrapper/compiler/key_fields.h"

enum { SEAL_LENGTH = 1 + 2 * SHA256_SIZE };

const char *seal_of(struct arena *arena, struct strvec fields, const char *shown) {
    struct buffer text = {.arena = arena};
    put_strvec(&text, fields);
    const char *hex = cas_digest_hex(arena, cas_digest_of(buffer_bytes(&text)));
    return arena_concat(arena, arena_concat(arena, FIELD_SEALED, hex), shown);
}

bool is_sealed(const char *field) {
    return *field == *FIELD_SEALED && strlen(field) >= SEAL_LENGTH;
}

bool has_seal(struct strvec fields) {
    for (size_t i = 0; i < fields.count; i++)
        if (is_sealed(fields.items[i]))
            return true;
    return false;
}

bool ends_with_seal_of(struct arena *arena, struct strvec stored, struct strvec fields) {
    const char *last = stored.count ? stored.items[stored.count - 1] : "";
    return is_sealed(last) && !strcmp(last, seal_of(arena, fields, ""));
}

const char *shown_field(const char *field) {
    return is_sealed(field) ? field + SEAL_LENGTH : field;
}
