/* No Mach-O program can run here, so this is the only test of how its libraries are found. */
#include "tests/unit/fixture.h"

#include "wrapper/observe/compiler/programs.h"
#include "wrapper/step/infer.h"

enum { LC_LOAD_DYLIB = 0xc, LC_RPATH = 0x1c, NAME_OFFSET = 24, COMMAND_SIZE = 88 };

static void put_32(struct buffer *file, uint32_t value, bool is_big_endian) {
    for (int i = 0; i < 4; i++)
        buffer_add_char(file, (char)(value >> 8 * (is_big_endian ? 3 - i : i)));
}

/* A name that ends with a slash is a run path. */
static void put_image(struct buffer *file, const char *names) {
    struct strvec list = split(names);
    const uint32_t header[] = {
        0xfeedfacf, 0x100000c, 0, 2, (uint32_t)list.count, (uint32_t)list.count * COMMAND_SIZE,
        0,          0};
    for (size_t i = 0; i < COUNT(header); i++)
        put_32(file, header[i], false);
    for (size_t i = 0; i < list.count; i++) {
        char rest[COMMAND_SIZE - 12] = "";
        put_32(file, has_suffix(list.items[i], "/") ? 0x80000000 | LC_RPATH : LC_LOAD_DYLIB, false);
        put_32(file, COMMAND_SIZE, false);
        put_32(file, NAME_OFFSET, false);
        memcpy(rest + NAME_OFFSET - 12, list.items[i], strlen(list.items[i]) + 1);
        buffer_add(file, rest, sizeof rest);
    }
}

static void write_image(const char *path, const char *names, bool is_universal) {
    struct buffer file = {.arena = arena};
    const uint32_t fat[] = {0xcafebabe, 1, 0x100000c, 0, 28, 0, 0};
    for (size_t i = 0; is_universal && i < COUNT(fat); i++)
        put_32(&file, fat[i], true);
    put_image(&file, names);
    assert_true(make_directories(arena, path_parent(arena, path)));
    write_bytes(path, buffer_bytes(&file));
}

/* Each that is there, and after a "!" each that is not. */
static struct strvec libraries_of(const char *program) {
    struct store store;
    struct bypass bypass = {0};
    struct recording recording;
    struct strvec paths = {0};
    store_init(&store, folder_at(arena, "", 0));
    struct step step = {.arena = arena, .store = &store, .cwd = file_real_path(arena, ".")};
    struct inference *inference = inference_new(&step, &bypass);
    programs_record_dylibs(inference, program);
    assert_true(inference_finish(inference, true, &recording));
    FOR_FACTS (fact, &recording) {
        const char *path = path_tidy(arena, "/", fact->path), *inside = path_below(path, step.cwd);
        strvec_push(
            arena, &paths,
            arena_concat(arena, fact_has_content(fact) ? "" : "!", inside ? inside + 1 : path));
    }
    return paths;
}

TEST(run_paths_are_followed_and_inherited) {
    write_image("bin/clang", "@executable_path/first/ @loader_path/../lib/ @rpath/a.dylib", true);
    write_image("lib/a.dylib", "@rpath/b.dylib @loader_path/c.dylib", false);
    write_image("lib/b.dylib", "@rpath/a.dylib", false);
    assert_int_equal(symlink("bin/clang", "cc"), 0);
    assert_string_equal(
        joined(libraries_of("cc")),
        "!bin/first/a.dylib|lib/a.dylib|!bin/first/b.dylib|lib/b.dylib|!lib/c.dylib");
}

TEST(the_version_of_the_system_stands_for_its_libraries) {
    write_image("clang", "/usr/lib/libSystem.B.dylib", false);
    assert_int_equal(count_containing(libraries_of("clang"), "/SystemVersion.plist"), 1);
}

TEST(a_variable_comes_first) {
    write_image("clang", "/nowhere/a.dylib", false);
    write_image("other/a.dylib", "", false);
    setenv("DYLD_LIBRARY_PATH", file_real_path(arena, "other"), 1);
    assert_string_equal(joined(libraries_of("clang")), "other/a.dylib|!/nowhere/a.dylib");
    unsetenv("DYLD_LIBRARY_PATH");
}

MAIN(CASE(run_paths_are_followed_and_inherited),
     CASE(the_version_of_the_system_stands_for_its_libraries), CASE(a_variable_comes_first))
