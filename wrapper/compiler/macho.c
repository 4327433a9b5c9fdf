#include "wrapper/compiler/macho.h"

#include "cache/util/files.h"

/* The names and numbers are those of <mach-o/loader.h> and <mach-o/fat.h>. */
static const uint32_t MH_MAGIC = 0xfeedface, MH_MAGIC_64 = 0xfeedfacf, FAT_MAGIC = 0xcafebabe,
                      FAT_MAGIC_64 = 0xcafebabf, LC_REQ_DYLD = 0x80000000;
enum {
    LC_LOAD_DYLIB = 0xc,
    LC_LOAD_WEAK_DYLIB = 0x18,
    LC_RPATH = 0x1c,
    LC_REEXPORT_DYLIB = 0x1f,
    LC_LAZY_LOAD_DYLIB = 0x20,
    LC_LOAD_UPWARD_DYLIB = 0x23,
    LC_LINKER_OPTION = 0x2d,
};
enum { COMMANDS_LIMIT = 1 << 20 };

static uint32_t little(const unsigned char *at) {
    return (uint32_t)at[3] << 24 | (uint32_t)at[2] << 16 | (uint32_t)at[1] << 8 | at[0];
}

static uint32_t big(const unsigned char *at) {
    return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

static void read_commands(struct arena *arena, int fd, uint64_t start, struct strvec *libraries,
                          struct strvec *rpaths, struct strvec *options) {
    unsigned char header[32] = {0};
    size_t size;
    read_at(fd, header, sizeof header, start, &size);
    uint32_t magic = little(header), sizeofcmds = little(header + 20);
    if ((magic != MH_MAGIC && magic != MH_MAGIC_64) || sizeofcmds > COMMANDS_LIMIT)
        return;
    unsigned char *commands = arena_alloc(arena, sizeofcmds + 1);
    if (!read_at(fd, commands, sizeofcmds, start + (magic == MH_MAGIC ? 28 : 32), &size))
        return;
    for (size_t at = 0, cmdsize; size - at >= 12; at += cmdsize) {
        uint32_t cmd = little(commands + at) & ~LC_REQ_DYLD, name = little(commands + at + 8);
        cmdsize = little(commands + at + 4);
        if (cmdsize < 8 || cmdsize > size - at)
            return;
        bool loads = cmd == LC_LOAD_DYLIB || cmd == LC_LOAD_WEAK_DYLIB ||
                     cmd == LC_REEXPORT_DYLIB || cmd == LC_LAZY_LOAD_DYLIB ||
                     cmd == LC_LOAD_UPWARD_DYLIB;
        if ((loads || cmd == LC_RPATH) && name < cmdsize)
            strvec_push(arena, loads ? libraries : rpaths,
                        arena_copy(arena, commands + at + name, cmdsize - name));
        /* Here the third number is the count of the strings that follow. */
        for (size_t next = 12; cmd == LC_LINKER_OPTION && name-- && next < cmdsize;) {
            strvec_push(arena, options, arena_copy(arena, commands + at + next, cmdsize - next));
            next += strlen(options->items[options->count - 1]) + 1;
        }
    }
}

size_t macho_slices(int fd, uint64_t starts[MACHO_MOST_SLICES]) {
    unsigned char fat[8 + MACHO_MOST_SLICES * 32] = {0};
    size_t size, count = 0;
    read_at(fd, fat, sizeof fat, 0, &size);
    bool is_wide = big(fat) == FAT_MAGIC_64;
    starts[0] = 0;
    if (big(fat) != FAT_MAGIC && !is_wide)
        return 1;
    for (; count < big(fat + 4) && count < MACHO_MOST_SLICES; count++) {
        const unsigned char *offset = fat + 8 + count * (is_wide ? 32 : 20) + 8;
        starts[count] = is_wide ? (uint64_t)big(offset) << 32 | big(offset + 4) : big(offset);
    }
    return count;
}

void macho_libraries(struct arena *arena, int fd, struct strvec *libraries, struct strvec *rpaths) {
    uint64_t starts[MACHO_MOST_SLICES];
    for (size_t i = 0, count = macho_slices(fd, starts); i < count; i++)
        read_commands(arena, fd, starts[i], libraries, rpaths, &(struct strvec){0});
}

void macho_linker_options(struct arena *arena, int fd, uint64_t start, struct strvec *words) {
    read_commands(arena, fd, start, &(struct strvec){0}, &(struct strvec){0}, words);
}
