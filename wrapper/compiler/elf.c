#include "wrapper/compiler/elf.h"

#include "cache/util/files.h"

#include <limits.h>

enum { RECORD_SIZE = 64, SEGMENT_INTERPRETER = 3, SECTION_COMPRESSED = 0x800 };

/* The file header, or one entry of a table. */
struct elf_record {
    unsigned char bytes[RECORD_SIZE];
    bool wide, big_endian;
};

/* A field's offset and size in 32-bit files, then in 64-bit ones. */
struct field {
    unsigned char at[2], size[2];
};

static const struct field segments_at = {{28, 32}, {4, 8}}, sections_at = {{32, 40}, {4, 8}},
                          segment_size = {{42, 54}, {2, 2}}, segment_count = {{44, 56}, {2, 2}},
                          section_size = {{46, 58}, {2, 2}}, section_count = {{48, 60}, {2, 2}},
                          segment_type = {{0, 0}, {4, 4}}, segment_offset = {{4, 8}, {4, 8}},
                          segment_length = {{16, 32}, {4, 8}}, section_flags = {{8, 8}, {4, 8}},
                          section_length = {{20, 32}, {4, 8}};

static uint64_t get(const struct elf_record *record, struct field field) {
    uint64_t value = 0;
    unsigned size = field.size[record->wide];
    for (unsigned i = 0; i < size; i++)
        value = value << 8 |
                record->bytes[field.at[record->wide] + (record->big_endian ? i : size - 1 - i)];
    return value;
}

static bool read_record(int fd, uint64_t offset, struct elf_record *record) {
    size_t got;
    memset(record->bytes, 0, sizeof record->bytes);
    return read_at(fd, record->bytes, sizeof record->bytes, offset, &got) && got;
}

static bool recognize(struct elf_record *header) {
    header->wide = header->bytes[4] == 2;
    header->big_endian = header->bytes[5] == 2;
    return !memcmp(header->bytes, "\177ELF", 4);
}

static bool read_header(int fd, struct elf_record *header) {
    return read_record(fd, 0, header) && recognize(header);
}

unsigned elf_machine(struct bytes head) {
    static const struct field machine = {{18, 18}, {2, 2}};
    struct elf_record header = {0};
    memcpy(header.bytes, head.data, head.size < RECORD_SIZE ? head.size : RECORD_SIZE);
    return recognize(&header) ? (unsigned)get(&header, machine) : 0;
}

const char *elf_interpreter(struct arena *arena, int fd) {
    struct elf_record header;
    if (!read_header(fd, &header))
        return NULL;
    struct elf_record segment = header;
    for (uint64_t i = 0; i < get(&header, segment_count); i++) {
        if (!read_record(fd, get(&header, segments_at) + i * get(&header, segment_size), &segment))
            break;
        char path[PATH_MAX + 1] = "";
        size_t got;
        if (get(&segment, segment_type) == SEGMENT_INTERPRETER &&
            read_at(fd, path, PATH_MAX, get(&segment, segment_offset), &got))
            return arena_string(arena, path);
    }
    return NULL;
}

uint64_t elf_loaded_size(int fd) {
    struct elf_record header;
    if (!read_header(fd, &header))
        return 0;
    struct elf_record segment = header;
    uint64_t size = 0;
    for (uint64_t i = 0; i < get(&header, segment_count); i++) {
        if (!read_record(fd, get(&header, segments_at) + i * get(&header, segment_size), &segment))
            return 0;
        uint64_t end = get(&segment, segment_offset) + get(&segment, segment_length);
        size = end > size ? end : size;
    }
    return size;
}

bool elf_has_compressed_section(int fd) {
    struct elf_record header;
    if (!read_header(fd, &header) || !get(&header, sections_at))
        return false;
    struct elf_record section = header;
    uint64_t count = get(&header, section_count);
    for (uint64_t i = 0; !i || i < count; i++) {
        if (!read_record(fd, get(&header, sections_at) + i * get(&header, section_size), &section))
            return true;
        /* A count too large for the header is kept in the first section. */
        count = count ? count : get(&section, section_length);
        if ((get(&section, section_flags) & SECTION_COMPRESSED) || !get(&header, section_size))
            return true;
    }
    return false;
}
