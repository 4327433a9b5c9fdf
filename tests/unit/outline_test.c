#include "tests/unit/fixture.h"

#include "cache/trace/strip_comments.h"

static const char *outline(const char *text) {
    char *copy = arena_string(arena, text);
    return arena_copy(arena, copy, outline_text(copy, strlen(text)));
}

TEST(edits_that_move_no_token_keep_the_outline) {
    const char *pairs[][2] = {
        {"a; // old\nb;\n", "a; // newer\nb;\n"},
        {"a; /* old */ b;\n", "a; /* new */ b;\n"},
        {"/* one\n * two */\na;\n", "/* three\n * four and more */\na;\n"},
        {"a;\n", "a; // added\n\n// and at the end\n"},
        {"#include <a.h> // old\r\n", "#include <a.h> // newer\r\n"},
        {"c = '\"'; // old\n", "c = '\"'; // newer\n"},
    };
    for (size_t i = 0; i < COUNT(pairs); i++)
        assert_string_equal(outline(pairs[i][0]), outline(pairs[i][1]));
}

TEST(anything_that_a_compiler_could_notice_changes_it) {
    const char *pairs[][2] = {
        {"/* a */ b;\n", "/* aa */ b;\n"},
        {"/* a */\nb;\n", "/* a\n */\nb;\n"},
        {"a; /* FALLTHRU */\nb;\n", "a; /* carry on */\nb;\n"},
        {"a; /* x y */\n", "a; /* /* */\n"},
        {"s = \"// old\";\n", "s = \"// new\";\n"},
        {"s = R\"(\n// old\n)\";\n", "s = R\"(\n// new\n)\";\n"},
        {"#include <a//old.h>\n", "#include <a//new.h>\n"},
        {"// a \\\nb;\n", "// a  \nb;\n"},
        {"// a ?\?/\nb;\n", "// a    \nb;\n"},
        {"#define A /*\n*/ 1\n", "#define A //\n   1\n"},
        {"n = 1'0; s = \"'// old\";\n", "n = 1'0; s = \"'// new\";\n"},
        {"a; // \xe2\x80\xae\n", "a; // abc\n"},
        {"/**/ a;\n", "     a;\n"},
        {"a;", "a;\n"},
    };
    for (size_t i = 0; i < COUNT(pairs); i++)
        assert_string_not_equal(outline(pairs[i][0]), outline(pairs[i][1]));
}

TEST(any_text_stays_within_its_bounds) {
    static const char alphabet[] = "/*\\\"'\n\r R#<>?a1\t";
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        size_t size = 1 + (size_t)round % 24;
        char *text = arena_alloc(arena, size);
        for (size_t i = 0; i < size; i++) {
            seed = seed * 6364136223846793005 + 1442695040888963407;
            text[i] = alphabet[(seed >> 33) % (sizeof alphabet - 1)];
        }
        text[size - 1] = '\n';
        assert_true(outline_text(text, size) <= size);
    }
}

MAIN(CASE(edits_that_move_no_token_keep_the_outline),
     CASE(anything_that_a_compiler_could_notice_changes_it), CASE(any_text_stays_within_its_bounds))
