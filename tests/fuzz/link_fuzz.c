/* What the compiler observer reads of a link: the linker's lists and messages, its options, and the
 * scripts, stubs and archives among its inputs. */
#include "tests/fuzz/harness.h"

#include "wrapper/observe/compiler/link_input.h"
#include "wrapper/observe/compiler/link_list.h"
#include "wrapper/observe/compiler/link_options.h"

enum kind {
    RULES,
    RECORDS,
    NAMES,
    FOLDERS,
    ELF_INPUT,
    MACHO_INPUT,
    ELF_WORDS,
    MACHO_WORDS,
    KIND_COUNT
};

#define WITH_NULS(text) ((struct bytes){text, sizeof(text) - 1})

static const char *member(struct arena *arena, const char *name, const char *content) {
    return arena_format(arena, "%-48s%-10zu`\n%s", name, strlen(content), content);
}

void fuzz_seeds(struct arena *arena) {
    static const char dylib[96] = {
        '\xcf',    '\xfa',      '\xed',    '\xfe',    [12] = 6,   [16] = 2,
        [20] = 56, [32] = 0x2d, [36] = 24, [40] = 1,  [44] = '-', 'l',
        'a',       [56] = 0x0c, [60] = 32, [64] = 24, [80] = '@', 'b'};
    static const char object[300] = {0x7f,
                                     'E',
                                     'L',
                                     'F',
                                     2,
                                     1,
                                     [16] = 1,
                                     [40] = 64,
                                     [58] = 64,
                                     [60] = 2,
                                     [62] = 1,
                                     [68] = 6,
                                     [88] = (char)200,
                                     [96] = 32,
                                     [104] = 1,
                                     [132] = 3,
                                     [152] = (char)240,
                                     [160] = 20,
                                     [200] = 1,
                                     [208] = 1,
                                     [241] = '.',
                                     'd',
                                     'e',
                                     'p',
                                     'l',
                                     'i',
                                     'b',
                                     's'};
    seed_as(arena, RULES, bytes_of("a.out: \\\n  a.o \\\n  b\\ c$$.a\n\na.o:\n\nb\\ c$$.a:\n"));
    seed_as(arena, RECORDS, WITH_NULS("\0ld64\0\020a.o\0\021lib/libb.a\0\100a.out\0"));
    seed_as(arena, RULES, bytes_of("a.out: a.o\n\n:\n"));
    seed_as(arena, RULES, bytes_of("a.out: a:b.o\n\na:"));
    seed_as(arena, RULES, WITH_NULS("a.out: a.o b.o\n\na.o:\n\0b.o:\n"));
    seed_as(arena, RECORDS, WITH_NULS("\020\0"));
    seed_as(arena, NAMES, bytes_of("a.o\nlib/b c#$.a"));
    seed_as(arena, FOLDERS,
            bytes_of("opened script file a.x\nattempt to open /usr/lib/lib" LINK_NO_LIBRARY
                     ".a failed\n"));
    seed_as(arena, FOLDERS, bytes_of("# a\n/usr/lib=libc6\ninclude a.d/*.conf b\n"));
    seed_as(arena, ELF_INPUT,
            bytes_of("/* a */ # b\nSEARCH_DIR(\"=c\") GROUP ( d.so, AS_NEEDED ( -le ) )\nINCLUDE "
                     "f\nOUTPUT(g) SECTIONS { }"));
    seed_as(arena, ELF_INPUT,
            bytes_of(arena_format(arena, "!<thin>\n%s%s", member(arena, "//", "d/a.o/\n\n"),
                                  member(arena, "b.o/", ""))));
    seed_as(arena, ELF_INPUT, (struct bytes){object, sizeof object});
    seed_as(arena, MACHO_INPUT,
            bytes_of(arena_format(arena, "!<arch>\n%s", member(arena, "#1/2", "a BC\xc0\xde"))));
    seed_as(arena, MACHO_INPUT, (struct bytes){dylib, sizeof dylib});
    seed_as(
        arena, MACHO_INPUT,
        bytes_of("--- !tapi-tbd\ninstall-name: '/a'\nlibraries: [ /b , \"@rpath/c\" ]\nrpaths:\n"));
    seed_as(arena, ELF_WORDS, bytes_of("a.o\n-L\nb\n-l:c\n--version-script=d\n-Map\ne\n@input"));
    seed_as(arena, MACHO_WORDS,
            bytes_of("-filelist\ninput\n-weak-la\n-sectcreate\nb\nc\nd\n-framework\nE\n@rpath/f"));
}

static void require_names(struct strvec names, struct bytes input) {
    for (size_t i = 0; i < names.count; i++)
        REQUIRE(*names.items[i] && strlen(names.items[i]) <= input.size);
}

static void try_list(struct arena *arena, struct bytes text, bool is_macho) {
    struct link_list list;
    if (!link_list_parse(arena, text, is_macho, &list))
        return;
    REQUIRE(list.read.count);
    require_names(list.read, text);
    require_names(list.absent, text);
    /* One that is cut off in the middle of a line, or has a NUL in one, is not the whole list. */
    REQUIRE(is_macho ? !text.data[text.size - 1]
                     : strlen(text.data) == text.size && text.data[text.size - 1] == '\n');
}

/* Each line is a name. It must come back from a list as lld would write it. */
static void try_names(struct arena *arena, struct bytes text) {
    struct strvec names = strvec_split(arena, text.data, '\n');
    struct buffer rules = {.arena = arena}, records = rules;
    struct link_list list;
    buffer_add_text(&rules, "a.out:\n");
    for (size_t i = 0; i < names.count; i++) {
        /* lld writes a slash for each backslash. */
        if (!*names.items[i] || strchr(names.items[i], '\\'))
            return;
        buffer_format(&rules, "\n%s:\n",
                      escape_each(arena, escape_each(arena, names.items[i], " #", "\\"), "$", "$"));
        buffer_format(&records, "\020%s", names.items[i]);
        buffer_add_char(&records, '\0');
    }
    REQUIRE(link_list_parse(arena, (struct bytes){buffer_text(&rules), rules.size}, false, &list) &&
            strvec_equal(list.read, names));
    REQUIRE(
        link_list_parse(arena, (struct bytes){buffer_text(&records), records.size}, true, &list) &&
        strvec_equal(list.read, names));
}

static void try_folders(struct arena *arena, struct bytes text) {
    struct strvec folders = {0}, files = {0};
    link_list_parse_attempts(arena, text.data, &folders, &files);
    link_list_parse_loader_folders(arena, text.data, &folders, &files);
    for (size_t i = 0; i < folders.count; i++)
        REQUIRE(strlen(folders.items[i]) <= text.size);
}

void fuzz_one(struct arena *arena, struct bytes input) {
    enum kind kind = take_byte(&input) % KIND_COUNT;
    struct bytes text = {arena_copy(arena, input.data, input.size), input.size};
    if (kind <= RECORDS) {
        try_list(arena, text, kind == RECORDS);
    } else if (kind == NAMES) {
        try_names(arena, text);
    } else if (kind == FOLDERS) {
        try_folders(arena, text);
    } else {
        struct bypass bypass = {0};
        struct inference *inference =
            inference_new(pretend_step(arena, 0, WORDS(arena, "a.o")), &bypass);
        struct link_options options = {.is_macho = kind == MACHO_INPUT || kind == MACHO_WORDS};
        struct link_input found = {.words = strvec_split(arena, text.data, '\n')};
        put_file("input", input);
        if (kind <= MACHO_INPUT)
            link_input_read(inference, "input", options.is_macho, &found);
        REQUIRE(link_options_add(inference, &options, found.words, false) || bypass.reason);
    }
}
