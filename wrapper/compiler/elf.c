#include "wrapper/compiler/elf.h"

#include "cache/util/files.h"
#include "cache/util/inflate.h"

#include <limits.h>
#include <stdlib.h>
#include <zstd.h>

enum { RECORD_SIZE = 64 };
enum {
    PT_LOAD = 1,
    PT_DYNAMIC = 2,
    PT_INTERP = 3,
    SHT_PROGBITS = 1,
    SHT_RELA = 4,
    SHF_ALLOC = 2,
    SHF_COMPRESSED = 0x800,
    SHN_XINDEX = 0xffff
};

/* A field's offset and size in 32-bit files, then in 64-bit ones. The names are those of <elf.h>,
 * which macOS lacks, and whose structs have only this machine's byte order. */
struct field {
    unsigned char at[2], size[2];
};

static const struct field e_machine = {{18, 18}, {2, 2}}, e_phoff = {{28, 32}, {4, 8}},
                          e_shoff = {{32, 40}, {4, 8}}, e_phentsize = {{42, 54}, {2, 2}},
                          e_phnum = {{44, 56}, {2, 2}}, e_shentsize = {{46, 58}, {2, 2}},
                          e_shnum = {{48, 60}, {2, 2}}, e_shstrndx = {{50, 62}, {2, 2}},
                          e_entry = {{24, 24}, {4, 8}};
static const struct field p_type = {{0, 0}, {4, 4}}, p_offset = {{4, 8}, {4, 8}},
                          p_vaddr = {{8, 16}, {4, 8}}, p_filesz = {{16, 32}, {4, 8}},
                          p_flags = {{24, 4}, {4, 4}};
static const struct field sh_name = {{0, 0}, {4, 4}}, sh_type = {{4, 4}, {4, 4}},
                          sh_flags = {{8, 8}, {4, 8}}, sh_offset = {{16, 24}, {4, 8}},
                          sh_size = {{20, 32}, {4, 8}}, sh_link = {{24, 40}, {4, 4}},
                          sh_info = {{28, 44}, {4, 4}};
static const struct field r_offset = {{0, 0}, {4, 8}}, r_info = {{4, 8}, {4, 8}},
                          r_addend = {{8, 16}, {4, 8}}, st_value = {{4, 8}, {4, 8}};

/* The file header, or one entry of a table. It is all zeros past the end of the file. */
struct record {
    unsigned char bytes[RECORD_SIZE];
    bool exists, wide, big_endian;
};

struct elf {
    int fd; /* Or -1, to read `bytes`. */
    struct bytes bytes;
    struct record header;
    uint64_t start; /* Of the object, in `fd`. */
};

static uint64_t get(struct record record, struct field field) {
    uint64_t value = 0;
    unsigned size = field.size[record.wide];
    for (unsigned i = 0; i < size; i++)
        value = value << 8 |
                record.bytes[field.at[record.wide] + (record.big_endian ? i : size - 1 - i)];
    return value;
}

static struct record record_at(const struct elf *elf, uint64_t offset) {
    struct record record = {.wide = elf->header.wide, .big_endian = elf->header.big_endian};
    size_t got = offset < elf->bytes.size ? elf->bytes.size - offset : 0;
    if (got)
        memcpy(record.bytes, elf->bytes.data + offset, got < RECORD_SIZE ? got : RECORD_SIZE);
    record.exists =
        (elf->fd < 0 || read_at(elf->fd, record.bytes, RECORD_SIZE, elf->start + offset, &got)) &&
        got;
    return record;
}

/* What is not ELF gets a header of zeros, and so has no segment or section. */
static struct elf with_header(struct elf elf) {
    struct record header = record_at(&elf, 0);
    header.wide = header.bytes[4] == 2;
    header.big_endian = header.bytes[5] == 2;
    if (header.exists && !memcmp(header.bytes, "\177ELF", 4))
        elf.header = header;
    return elf;
}

static struct elf elf_of(int fd, struct bytes bytes) {
    return with_header((struct elf){.fd = fd, .bytes = bytes});
}

static struct record segment_at(const struct elf *elf, uint64_t index) {
    return record_at(elf, get(elf->header, e_phoff) + index * get(elf->header, e_phentsize));
}

static struct record section_at(const struct elf *elf, uint64_t index) {
    return record_at(elf, get(elf->header, e_shoff) + index * get(elf->header, e_shentsize));
}

/* A number too large for the header is kept in the first section. */
static uint64_t count_sections(const struct elf *elf) {
    uint64_t count = get(elf->header, e_shnum);
    return count ? count : get(section_at(elf, 0), sh_size);
}

unsigned elf_machine(struct bytes head) {
    return (unsigned)get(elf_of(-1, head).header, e_machine);
}

const char *elf_interpreter(struct arena *arena, int fd) {
    struct elf elf = elf_of(fd, bytes_of(""));
    struct record segment;
    for (uint64_t i = 0; i < get(elf.header, e_phnum) && (segment = segment_at(&elf, i)).exists;
         i++) {
        char path[PATH_MAX + 1] = "";
        size_t got;
        if (get(segment, p_type) == PT_INTERP &&
            read_at(fd, path, PATH_MAX, get(segment, p_offset), &got))
            return arena_string(arena, path);
    }
    return NULL;
}

uint64_t elf_constants_offset(int fd) {
    enum { ONLY_READABLE = 4 };
    struct elf elf = elf_of(fd, bytes_of(""));
    struct record segment;
    uint64_t offset = 0;
    for (uint64_t i = 0; i < get(elf.header, e_phnum) && (segment = segment_at(&elf, i)).exists;
         i++)
        if (get(segment, p_type) == PT_LOAD && get(segment, p_flags) == ONLY_READABLE)
            offset = get(segment, p_offset);
    return offset <= INT_MAX ? offset : 0;
}

uint64_t elf_loaded_size(int fd) {
    struct elf elf = elf_of(fd, bytes_of(""));
    uint64_t size = 0;
    for (uint64_t i = 0; i < get(elf.header, e_phnum); i++) {
        struct record segment = segment_at(&elf, i);
        if (!segment.exists)
            return 0;
        uint64_t end = get(segment, p_offset) + get(segment, p_filesz);
        size = end > size ? end : size;
    }
    return size;
}

bool elf_has_compressed_section(int fd) {
    struct elf elf = elf_of(fd, bytes_of(""));
    if (!get(elf.header, e_shoff))
        return false;
    for (uint64_t i = 0, count = count_sections(&elf); !i || i < count; i++) {
        struct record section = section_at(&elf, i);
        if (!section.exists || (get(section, sh_flags) & SHF_COMPRESSED) ||
            !get(elf.header, e_shentsize))
            return true;
    }
    return false;
}

static uint64_t flags_at(struct bytes object, uint64_t offset) {
    enum { SHT_LLVM_OFFLOADING = 0x6fff4c0b };
    struct elf elf = elf_of(-1, object);
    uint64_t count = elf.header.exists ? count_sections(&elf) : 0;
    for (uint64_t i = 1; i < count && count < object.size; i++) {
        struct record section = section_at(&elf, i);
        uint64_t type = get(section, sh_type);
        if ((type == SHT_PROGBITS || type == SHT_LLVM_OFFLOADING) &&
            offset - get(section, sh_offset) < get(section, sh_size))
            return get(section, sh_flags);
    }
    return 0;
}

bool elf_is_loaded_at(struct bytes object, uint64_t offset) {
    return flags_at(object, offset) & SHF_ALLOC;
}

bool elf_is_excluded_at(struct bytes object, uint64_t offset) {
    const uint64_t exclude = 0x80000000;
    return flags_at(object, offset) & exclude;
}

static bool expand_section(const struct elf *elf, struct record section, int into) {
    enum { ELFCOMPRESS_ZLIB = 1, ELFCOMPRESS_ZSTD = 2, SIZE_LIMIT = 256 << 20 };
    static const struct field ch_type = {{0, 0}, {4, 4}}, ch_size = {{4, 8}, {4, 8}};
    struct record header = record_at(elf, get(section, sh_offset));
    uint64_t header_size = header.wide ? 24 : 12, size = get(header, ch_size);
    uint64_t stored = get(section, sh_size) - header_size;
    char *bytes = size <= SIZE_LIMIT && stored <= SIZE_LIMIT ? malloc(stored + size + 1) : NULL;
    size_t got;
    bool done = bytes &&
                read_at(elf->fd, bytes, stored, get(section, sh_offset) + header_size, &got) &&
                (get(header, ch_type) == ELFCOMPRESS_ZSTD
                     ? ZSTD_decompress(bytes + stored, size, bytes, got) == size
                     : get(header, ch_type) == ELFCOMPRESS_ZLIB &&
                           inflate_zlib((struct bytes){bytes, got}, (unsigned char *)bytes + stored,
                                        size)) &&
                write_all(into, bytes + stored, size);
    free(bytes);
    return done;
}

bool elf_expand_sections(int fd, int into) {
    struct elf elf = elf_of(fd, bytes_of(""));
    for (uint64_t i = 0, count = count_sections(&elf); !i || i < count; i++) {
        struct record section = section_at(&elf, i);
        if (!section.exists || !get(elf.header, e_shentsize) ||
            ((get(section, sh_flags) & SHF_COMPRESSED) && !expand_section(&elf, section, into)))
            return false;
    }
    return true;
}

static struct bytes content_of_section(const struct elf *elf, struct record section) {
    uint64_t offset = get(section, sh_offset), size = get(section, sh_size);
    bool fits = offset <= elf->bytes.size && size <= elf->bytes.size - offset;
    return fits ? (struct bytes){elf->bytes.data + offset, size} : bytes_of("");
}

static struct bytes relocated(struct arena *arena, const struct elf *elf, struct bytes content,
                              struct record section) {
    bool wide = elf->header.wide;
    char *copy = arena_copy(arena, content.data, content.size);
    struct elf relocations = {-1, content_of_section(elf, section), elf->header, 0};
    struct elf symbols = {-1, content_of_section(elf, section_at(elf, get(section, sh_link))),
                          elf->header, 0};
    for (uint64_t at = 0; at < relocations.bytes.size; at += wide ? 24 : 12) {
        struct record relocation = record_at(&relocations, at);
        uint64_t offset = get(relocation, r_offset), info = get(relocation, r_info);
        struct record symbol = record_at(&symbols, wide ? (info >> 32) * 24 : (info >> 8) * 16);
        uint64_t value = get(relocation, r_addend) + get(symbol, st_value);
        for (size_t i = 0; i < 4 && offset < content.size && i < content.size - offset; i++)
            copy[offset + i] = (char)(value >> 8 * i);
    }
    return (struct bytes){copy, content.size};
}

struct bytes elf_section(struct arena *arena, struct bytes object, const char *name) {
    struct elf elf = elf_of(-1, object);
    uint64_t count = count_sections(&elf), names_at = get(elf.header, e_shstrndx), found = 0;
    if (!elf.header.exists || elf.header.big_endian || count >= object.size)
        return bytes_of("");
    names_at = names_at == SHN_XINDEX ? get(section_at(&elf, 0), sh_link) : names_at;
    struct bytes names = content_of_section(&elf, section_at(&elf, names_at)), content = {"", 0};
    for (uint64_t i = 1; i < count && !found; i++) {
        uint64_t at = get(section_at(&elf, i), sh_name);
        if (at + strlen(name) < names.size && !memcmp(names.data + at, name, strlen(name) + 1))
            content = content_of_section(&elf, section_at(&elf, found = i));
    }
    for (uint64_t i = 1; i < count && found; i++) {
        struct record section = section_at(&elf, i);
        if (get(section, sh_type) == SHT_RELA && get(section, sh_info) == found)
            return relocated(arena, &elf, content, section);
    }
    return content;
}

bool elf_may_have_global(struct arena *arena, struct bytes object, const char *text) {
    enum { STB_GLOBAL = 1 };
    static const struct field st_name = {{0, 0}, {4, 4}}, st_info = {{12, 4}, {1, 1}};
    struct elf symbols = {-1, elf_section(arena, object, ".symtab"), elf_of(-1, object).header, 0};
    struct bytes names = elf_section(arena, object, ".strtab");
    for (uint64_t at = 0; at < symbols.bytes.size; at += symbols.header.wide ? 24 : 16) {
        struct record symbol = record_at(&symbols, at);
        uint64_t name = get(symbol, st_name);
        if (get(symbol, st_info) >> 4 == STB_GLOBAL && name < names.size &&
            bytes_contain(
                (struct bytes){names.data + name, strnlen(names.data + name, names.size - name)},
                text))
            return true;
    }
    return !symbols.bytes.size || bytes_contain(object, ".gnu.lto_");
}

uint64_t elf_entry(int fd) {
    return get(elf_of(fd, (struct bytes){"", 0}).header, e_entry);
}

/* Where in the file a program has what is at this address. */
static bool find_loaded(const struct elf *elf, uint64_t address, uint64_t *offset) {
    for (uint64_t i = 0; i < get(elf->header, e_phnum); i++) {
        struct record segment = segment_at(elf, i);
        uint64_t within = address - get(segment, p_vaddr);
        *offset = get(segment, p_offset) + within;
        if (get(segment, p_type) == PT_LOAD && within < get(segment, p_filesz))
            return true;
    }
    return false;
}

bool elf_read_loaded(int fd, uint64_t address, void *into, size_t size) {
    const struct elf elf = elf_of(fd, (struct bytes){"", 0});
    uint64_t offset;
    size_t got;
    return find_loaded(&elf, address, &offset) && read_at(fd, into, size, offset, &got) &&
           got == size;
}

struct bytes elf_section_names(struct arena *arena, int fd, uint64_t start) {
    enum { SIZE_LIMIT = 256 << 20 };
    struct elf elf = with_header((struct elf){.fd = fd, .start = start});
    uint64_t index = get(elf.header, e_shstrndx);
    struct record section =
        section_at(&elf, index == SHN_XINDEX ? get(section_at(&elf, 0), sh_link) : index);
    size_t size = index && get(section, sh_size) < SIZE_LIMIT ? get(section, sh_size) : 0;
    char *names = arena_alloc(arena, size + 1);
    read_at(fd, names, size, start + get(section, sh_offset), &size);
    return (struct bytes){names, size};
}

void elf_libraries(struct arena *arena, int fd, struct strvec *libraries,
                   struct strvec *run_paths) {
    enum { DT_NEEDED = 1, DT_STRTAB = 5, DT_RPATH = 15, DT_RUNPATH = 29, MOST_ENTRIES = 1 << 16 };
    static const struct field d_tag = {{0, 0}, {4, 8}}, d_val = {{4, 8}, {4, 8}};
    const struct elf elf = elf_of(fd, bytes_of(""));
    struct record *entries = NULL, entry;
    uint64_t strings = 0, at = 0;
    size_t count = 0;
    for (uint64_t i = 0; i < get(elf.header, e_phnum); i++)
        if (get(entry = segment_at(&elf, i), p_type) == PT_DYNAMIC)
            at = get(entry, p_offset);
    for (; at && count < MOST_ENTRIES && get(entry = record_at(&elf, at), d_tag);
         at += elf.header.wide ? 16 : 8) {
        strings = get(entry, d_tag) == DT_STRTAB ? get(entry, d_val) : strings;
        *ARENA_PUSH(arena, entries, count) = entry;
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t tag = get(entries[i], d_tag), offset;
        struct buffer name = {.arena = arena};
        char piece[256];
        if ((tag != DT_NEEDED && tag != DT_RPATH && tag != DT_RUNPATH) ||
            !find_loaded(&elf, strings + get(entries[i], d_val), &offset))
            continue;
        for (size_t got = sizeof piece;
             got == sizeof piece && read_at(fd, piece, sizeof piece, offset + name.size, &got);)
            buffer_add(&name, piece, got = strnlen(piece, got));
        strvec_push(arena, tag == DT_NEEDED ? libraries : run_paths, buffer_text(&name));
    }
}
