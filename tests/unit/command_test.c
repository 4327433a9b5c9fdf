#include "tests/unit/fixture.h"

#include "wrapper/args/command.h"
#include "wrapper/args/gpu_dialect.h"
#include "wrapper/compiler/dependencies.h"

static struct command parse(const char *text) {
    return command_parse(arena, split(text));
}

static const char *canonical(const char *text) {
    struct command command = parse(text);
    const struct argument **order = command_in_order(arena, &command);
    struct strvec words = {0};
    for (size_t i = 0; i < command.count; i++)
        strvec_push(arena, &words, option_spell(arena, order[i]->option, order[i]->value));
    return joined(words);
}

TEST(the_table_is_sorted_and_each_row_can_be_found) {
    for (size_t i = 0; i < option_count; i++) {
        const struct option *option = &option_table[i];
        const char *value;
        assert_true(!i || strcmp(option[-1].name, option->name) < 0);
        assert_ptr_equal(option_find(option->name, &value), option);
        if (option->form == FORM_TOGGLE && strncmp(option->name, "-fno-", 5) != 0) {
            const struct option *negated =
                option_find(arena_concat(arena, "-fno-", option->name + 2), &value);
            assert_string_equal(negated->group ? negated->group : negated->name,
                                option->group ? option->group : option->name);
        }
    }
}

TEST(the_options_for_gpus_are_sorted) {
    const struct dialect *dialect = &dialect_of_gpu_clang;
    for (size_t i = 0; i < dialect->option_count; i++) {
        const struct option *option = &dialect->options[i];
        const char *value;
        assert_true(!i || strcmp(option[-1].name, option->name) < 0);
        assert_ptr_equal(option_find_in(dialect, option->name, &value), option);
    }
}

TEST(a_value_is_not_taken_for_an_input) {
    struct command command = parse("-o b.c -I c.c -include d.c -Xlinker e.c -c a.c");
    assert_int_equal(command.input_count, 1);
    assert_string_equal(command.source->value, "a.c");
    assert_int_equal(command.mode, MODE_OBJECT);
    assert_null(command.opaque);
}

TEST(what_is_not_understood_is_opaque) {
    const char *words[] = {"-fmade-up", "-Wp,-DA,-MD,x", "-ffile-prefix-map=a=b=c", "@absent", "-o",
                           "a.h"};
    for (size_t i = 0; i < COUNT(words); i++)
        assert_string_equal(parse(arena_concat(arena, "-c a.c ", words[i])).opaque, words[i]);
}

TEST(order_is_kept_where_it_matters) {
    assert_string_equal(canonical("-c a.c -DB -DA -I x -Wextra -Wall -O2"),
                        canonical("-O2 -Wall -Ix -DA -Wextra a.c -D B -c"));
    const char *pairs[][2] = {{"-Ia", "-Ib"},        {"-DA", "-UA"},
                              {"-O1", "-O2"},        {"-Wall", "-Wno-unused"},
                              {"-fPIC", "-fno-pic"}, {"-O2", "-fno-vectorize"},
                              {"-g -O2", "-fPIC"},   {"-xc", "b.c"}};
    for (size_t i = 0; i < COUNT(pairs); i++)
        assert_string_not_equal(
            canonical(arena_format(arena, "-c %s %s", pairs[i][0], pairs[i][1])),
            canonical(arena_format(arena, "-c %s %s", pairs[i][1], pairs[i][0])));
}

TEST(response_files_nest_and_loops_end) {
    write_text("outer", "-c @inner 'a b.c'\n");
    write_text("inner", "\"-DX=\\\"y\\\"\" -I\\ z");
    write_text("loop", "@loop @loop");
    struct expansion expansion = response_expand(arena, split("@outer"));
    assert_string_equal(joined(expansion.words), "-c|-DX=\"y\"|-I z|a b.c");
    assert_false(expansion.is_ambiguous);
    assert_true(response_expand(arena, split("@loop")).is_ambiguous);
    assert_false(response_split(arena, (struct bytes){"a\\\0b", 4}, &(struct strvec){0}));
    struct strvec again = {0};
    assert_true(response_split(arena, response_join(arena, expansion.words), &again));
    assert_true(strvec_equal(again, expansion.words));
}

TEST(a_dependency_file_moves_with_its_root) {
    struct bytes moved;
    assert_true(dependencies_rewrite(
        arena, bytes_of("a.o: /old/a.c \\\n /old/x\\ y.h /older/z.h\n/old/x\\ y.h:\n"), STYLE_GCC,
        split("./b.o"), split("/old"), split("/n$w"), &moved));
    assert_string_equal(arena_copy(arena, moved.data, moved.size),
                        "b.o: /n$$w/a.c /n$$w/x\\ y.h /older/z.h\n/n$$w/x\\ y.h:\n");
    assert_false(dependencies_rewrite(arena, bytes_of("a.o: c:\\dir\n"), STYLE_GCC, split("b.o"),
                                      split(""), split(""), &moved));
}

MAIN(CASE(the_table_is_sorted_and_each_row_can_be_found), CASE(the_options_for_gpus_are_sorted),
     CASE(a_value_is_not_taken_for_an_input), CASE(what_is_not_understood_is_opaque),
     CASE(order_is_kept_where_it_matters), CASE(response_files_nest_and_loops_end),
     CASE(a_dependency_file_moves_with_its_root))
