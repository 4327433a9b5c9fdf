#include "tests/unit/fixture.h"

#include "cache/config/settings.h"
#include "cache/util/paths.h"

TEST(text_is_found_where_memmem_finds_it) {
    static const char *const texts[] = {"", "a", "ab", "aba", "b\351a", "abaabbaaabbbaaaabbbb"};
    char bytes[70];
    for (unsigned seed = 1, round = 0; round < 3000; round++) {
        const char *text = texts[round % COUNT(texts)];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = "ab\xe9\0cccc"[((seed = seed * 1103515245 + 12345) >> 16) % 8];
        for (size_t i = 0, at = (seed >> 8) % 50; round % 5 && text[i]; i++)
            bytes[at + i] = text[i];
        for (size_t size = 0; size <= sizeof bytes; size++)
            assert_ptr_equal(find_text(bytes, bytes + size, text),
                             memmem(bytes, size, text, strlen(text)));
    }
}

TEST(encoding_round_trips_and_every_truncation_fails) {
    struct buffer buffer = {.arena = arena};
    put_number(&buffer, UINT64_MAX);
    put_word(&buffer, 0x0102030405060708);
    put_string(&buffer, "text");
    for (size_t size = 0; size <= buffer.size; size++) {
        struct reader reader = reader_of((struct bytes){buffer.data, size});
        bool same = get_number(&reader) == UINT64_MAX;
        same &= get_word(&reader) == 0x0102030405060708;
        same &= !strcmp(get_string(&reader), "text");
        assert_int_equal(same, size == buffer.size);
        assert_int_equal(reader.failed, size < buffer.size);
    }
}

TEST(arrays_keep_their_items_as_they_grow) {
    int *items = NULL;
    size_t count = 0;
    for (int i = 0; i < 1000; i++)
        *ARENA_PUSH(arena, items, count) = i;
    for (int i = 0; i < 1000; i++)
        assert_int_equal(items[i], i);
}

TEST(exhaustion_jumps) {
    static jmp_buf escape;
    static struct arena small = {.on_exhaustion = &escape};
    if (!setjmp(escape)) {
        arena_alloc(&small, SIZE_MAX - 100);
        fail();
    }
    assert_null(small.blocks);
}

TEST(paths) {
    assert_string_equal(path_parent(arena, "/a//b/"), "/a");
    assert_string_equal(path_parent(arena, "/a"), "/");
    assert_string_equal(path_parent(arena, "a"), ".");
    assert_string_equal(path_tidy(arena, "/a/b", "../../../c/./d"), "/c/d");
    assert_string_equal(path_with_extension(arena, "x.y/z", ".d"), "x.y/z.d");
    assert_string_equal(path_below("/a/b", "/a"), "/b");
    assert_null(path_below("/ab", "/a"));
}

TEST(patterns) {
    assert_true(matches_any("abc", "x ab* y"));
    assert_true(matches_any("abc", "*b*"));
    assert_true(matches_any("abc", "*bc"));
    assert_false(matches_any("abc", "ab bc *b b*"));
    assert_false(matches_any("", ""));
}

TEST(sizes) {
    uint64_t bytes;
    assert_true(parse_size("1.5 GiB", &bytes));
    assert_int_equal(bytes, 3ULL << 29);
    assert_true(parse_size("10k", &bytes));
    assert_int_equal(bytes, 10240);
    const char *bad[] = {"", "G", "-1", "0", "5X", "1 G extra", "99999999999T"};
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_false(parse_size(bad[i], &bytes));
}

TEST(an_untidy_file_reads_like_a_clean_one) {
    struct strvec problems = {0};
    struct ini_file file =
        ini_read(arena, "f",
                 bytes_of("\xef\xbb\xbf a = 1 ; #2 \r\n\r\n\t[rule x ]\r\n  b=c=d\r\n[y]\nbad\r\n"),
                 &problems);
    assert_int_equal(file.count, 2);
    assert_string_equal(file.entries[0].value, "1 ; #2");
    assert_string_equal(file.entries[1].section, "rule x");
    assert_string_equal(file.entries[1].value, "c=d");
    assert_int_equal(file.entries[1].line, 4);
    assert_int_equal(problems.count, 1);
    assert_non_null(after_prefix(problems.items[0], "f:6:"));
}

TEST(a_search_finds_text_across_pieces) {
    enum { SIZE = 64 * 1024 + 50 };
    char *text = memset(arena_alloc(arena, SIZE), 'x', SIZE);
    memcpy(text + 64 * 1024L - 3, "needle", sizeof "needle");
    write_bytes("f", (struct bytes){text, SIZE});
    int fd = open("f", O_RDONLY);
    assert_true(file_contains(fd, "needle"));
    assert_false(file_contains(fd, "needles"));
    close(fd);
}

MAIN(CASE(encoding_round_trips_and_every_truncation_fails),
     CASE(arrays_keep_their_items_as_they_grow), CASE(exhaustion_jumps), CASE(paths),
     CASE(patterns), CASE(sizes), CASE(an_untidy_file_reads_like_a_clean_one),
     CASE(a_search_finds_text_across_pieces), CASE(text_is_found_where_memmem_finds_it))
