/* What is read from a step's files and messages: sources, version scripts, objects, diagnostics. */
#include "tests/fuzz/harness.h"

#include "cache/trace/strip_comments.h"
#include "wrapper/compiler/elf.h"
#include "wrapper/compiler/failure.h"
#include "wrapper/compiler/macho.h"
#include "wrapper/mend/exports.h"
#include "wrapper/mend/libraries.h"
#include "wrapper/observe/compiler/assembly.h"
#include "wrapper/observe/compiler/header_map.h"
#include "wrapper/observe/compiler/source_text.h"

#include <fcntl.h>
#include <stdlib.h>

enum kind { SOURCE, VERSION_SCRIPT, OBJECT, DIAGNOSTICS, KIND_COUNT };

void fuzz_seeds(struct arena *arena) {
    static const char elf[200] = {
        0x7f,       'E',       'L',      'F',       2,        1,        [18] = 62,  [32] = 64,
        [40] = 120, [54] = 56, [56] = 1, [58] = 64, [60] = 1, [64] = 3, [72] = 100, [100] = 'l'};
    seed_as(arena, SOURCE,
            bytes_of("#include <a.h> // b\n/* c\n */\nchar d = '\\'', *e = R\"(f)\" \\\n;\n"
                     "__asm__(\".inc\" \"bin \\\"g\\\"\");\n"));
    seed_as(arena, SOURCE,
            bytes_of("#define H(x) __has_include(x)\n%:if H(<a>) /*\n*/ && "
                     "__has_embed(\"b\")\n#line 1 \"c\"\n"));
    seed_as(arena, VERSION_SCRIPT,
            bytes_of("# a\nV1 { global: f; g*; extern \"C\" { h; }; /* b */ local: *; } V0;\n"));
    seed_as(arena, OBJECT, (struct bytes){elf, sizeof elf});
    seed_as(arena, OBJECT,
            bytes_of(arena_format(arena, "!<arch>\n%-48s%-10s`\n\177ELF", "#1/0", "4")));
    seed_as(arena, OBJECT, bytes_of("\xca\xfe\xba\xbe\1\1\1\1"));
    seed_as(arena, DIAGNOSTICS,
            bytes_of("\033[1ma.c:1:2: \033]8;;x\ainternal compiler error: Killed\n  ^\n"));
}

static void try_source(struct arena *arena, struct bytes input) {
    char *text = malloc(input.size + !input.size);
    REQUIRE(text);
    memcpy(text, input.data, input.size);
    REQUIRE(outline_text(text, input.size) <= input.size);
    free(text);
    struct folder nowhere = folder_at(arena, "", 0);
    struct memo memo = memo_in(&nowhere);
    struct bytes copy = {arena_copy(arena, input.data, input.size), input.size};
    struct source_text source = source_text_scan(arena, &memo, copy, input.size % 2);
    REQUIRE(strlen(source.text.data) == source.text.size);
    assembly_list_files(arena, source.text, &(struct strvec){0});
    assembly_has_directive(assembly_strings_of(arena, source.text.data).others);
    struct macro_names macros = {0};
    macro_names_add(arena, &macros, bytes_of("H"), arena);
    pieces_list_groups(arena, source.text.data, true, &macros, &(struct groups){0});
    pieces_of_macro(arena, source.text.data, true, &macros);
    pieces_may_have_dot(source.text.data, &macros);
}

static void try_object(struct arena *arena, struct bytes input) {
    struct stat status;
    put_file("object", input);
    int fd = open_regular(AT_FDCWD, "object", &status);
    elf_has_compressed_section(fd);
    macho_libraries(arena, fd, &(struct strvec){0}, &(struct strvec){0});
    header_map_read(arena, input, &(struct table){0});
    close_fd(&fd);
    program_interpreter(arena, "object", &(bool){false});
    file_architectures(arena, "object");
    is_archive("object");
}

void fuzz_one(struct arena *arena, struct bytes input) {
    enum kind kind = take_byte(&input) % KIND_COUNT;
    struct bytes text = {arena_copy(arena, input.data, input.size), input.size};
    if (kind == SOURCE)
        try_source(arena, input);
    else if (kind == VERSION_SCRIPT)
        exports_from_script(arena, text, &(struct exports){0});
    else if (kind == OBJECT)
        try_object(arena, input);
    else
        REQUIRE(failure_of(arena, 1 << 8, text) != FAILURE_NONE);
}
