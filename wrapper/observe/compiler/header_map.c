/*   file   = magic version:16 reserved:16 strings_offset entries buckets longest bucket*
 *   bucket = key prefix suffix
 *
 * Numbers have 32 bits, in either byte order. A bucket's are offsets among the strings. */
#include "wrapper/observe/compiler/header_map.h"

#include <ctype.h>

enum { STRINGS_OFFSET = 8, BUCKET_COUNT = 16, HEADER_SIZE = 24, BUCKET_SIZE = 12 };

static uint64_t number_at(struct bytes file, size_t offset) {
    uint64_t value = 0;
    for (size_t i = 0; i < 4; i++)
        value = value << 8 | (unsigned char)file.data[offset + (*file.data == 'h' ? i : 3 - i)];
    return value;
}

static const char *string_at(struct bytes file, size_t offset) {
    uint64_t start = number_at(file, STRINGS_OFFSET) + number_at(file, offset);
    return start < file.size && memchr(file.data + start, '\0', file.size - start)
               ? file.data + start
               : NULL;
}

static struct bytes in_lower_case(struct arena *arena, const char *name) {
    char *lower = arena_string(arena, name);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return bytes_of(lower);
}

bool header_map_read(struct arena *arena, struct bytes file, struct table *map) {
    if (file.size < HEADER_SIZE ||
        (memcmp(file.data, "hmap", 4) != 0 && memcmp(file.data, "pamh", 4) != 0) ||
        number_at(file, BUCKET_COUNT) > (file.size - HEADER_SIZE) / BUCKET_SIZE)
        return false;
    for (size_t i = 0; i < number_at(file, BUCKET_COUNT); i++) {
        size_t at = HEADER_SIZE + i * BUCKET_SIZE;
        if (!number_at(file, at))
            continue;
        const char *key = string_at(file, at), *prefix = string_at(file, at + 4),
                   *suffix = string_at(file, at + 8);
        if (!key || !prefix || !suffix)
            return false;
        char *path = arena_concat(arena, prefix, suffix);
        const char *earlier = header_map_find(arena, map, key);
        if (earlier && strcmp(earlier, path) != 0)
            return false;
        table_put(arena, map, in_lower_case(arena, key), path);
    }
    return true;
}

const char *header_map_find(struct arena *arena, const struct table *map, const char *name) {
    return table_get(map, in_lower_case(arena, name));
}
