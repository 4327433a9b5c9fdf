#include "wrapper/driver/sections.h"

enum { TYPE_RELOCATIONS_WITH_ADDENDS = 4, EXTENDED_INDEX = 0xffff };

struct object {
    struct bytes bytes;
    size_t word; /* The size of an address. */
    uint64_t table, entry_size;
};

struct section {
    uint64_t name, type, size, link, info;
    struct bytes content;
};

uint64_t get_fixed(struct reader *reader, size_t size) {
    uint64_t value = 0;
    reader->failed |= size > (size_t)(reader->end - reader->next) || size > sizeof value;
    for (size_t i = 0; i < size && !reader->failed; i++)
        value |= (uint64_t)(unsigned char)*reader->next++ << 8 * i;
    return value;
}

static struct reader reader_at(struct bytes bytes, uint64_t offset) {
    offset = offset < bytes.size ? offset : bytes.size;
    return reader_of((struct bytes){bytes.data + offset, bytes.size - offset});
}

static struct section section_at(const struct object *object, uint64_t index) {
    struct reader header = reader_at(object->bytes, object->table + index * object->entry_size);
    struct section section = {.content = {"", 0}};
    section.name = get_fixed(&header, 4);
    section.type = get_fixed(&header, 4);
    get_fixed(&header, object->word);
    get_fixed(&header, object->word);
    struct reader content = reader_at(object->bytes, get_fixed(&header, object->word));
    section.size = get_fixed(&header, object->word);
    section.link = get_fixed(&header, 4);
    section.info = get_fixed(&header, 4);
    if (section.size <= (size_t)(content.end - content.next))
        section.content = (struct bytes){content.next, section.size};
    return section;
}

static struct bytes relocated(struct arena *arena, const struct object *object,
                              struct bytes content, const struct section *relocations) {
    size_t word = object->word;
    char *copy = arena_copy(arena, content.data, content.size);
    struct bytes symbols = section_at(object, relocations->link).content;
    for (struct reader reader = reader_of(relocations->content);
         reader_more(&reader) && !reader.failed;) {
        uint64_t offset = get_fixed(&reader, word), info = get_fixed(&reader, word);
        struct reader symbol =
            reader_at(symbols, word == 8 ? (info >> 32) * 24 + 8 : (info >> 8) * 16 + 4);
        uint64_t value = get_fixed(&reader, word) + get_fixed(&symbol, word);
        for (size_t i = 0; i < 4 && offset < content.size && i < content.size - offset; i++)
            copy[offset + i] = (char)(value >> 8 * i);
    }
    return (struct bytes){copy, content.size};
}

struct bytes section_named(struct arena *arena, struct bytes bytes, const char *name) {
    struct bytes content = {"", 0};
    if (bytes.size < 64 || memcmp(bytes.data, "\177ELF", 4) != 0 || bytes.data[5] != 1)
        return content;
    struct object object = {bytes, .word = bytes.data[4] == 2 ? 8 : 4};
    struct reader header = reader_at(bytes, 24 + 2 * object.word);
    object.table = get_fixed(&header, object.word);
    header = reader_at(bytes, 34 + 3 * object.word);
    object.entry_size = get_fixed(&header, 2);
    uint64_t count = get_fixed(&header, 2), names_at = get_fixed(&header, 2), found = 0;
    /* Numbers too large for the header are kept in the first section. */
    count = count ? count : section_at(&object, 0).size;
    names_at = names_at == EXTENDED_INDEX ? section_at(&object, 0).link : names_at;
    struct bytes names = section_at(&object, names_at).content;
    count = count < bytes.size ? count : 0;
    for (uint64_t i = 1; i < count && !found; i++) {
        struct section section = section_at(&object, i);
        if (section.name + strlen(name) < names.size &&
            !memcmp(names.data + section.name, name, strlen(name) + 1)) {
            content = section.content;
            found = i;
        }
    }
    for (uint64_t i = 1; i < count && found; i++) {
        struct section section = section_at(&object, i);
        if (section.type == TYPE_RELOCATIONS_WITH_ADDENDS && section.info == found)
            return relocated(arena, &object, content, &section);
    }
    return content;
}
