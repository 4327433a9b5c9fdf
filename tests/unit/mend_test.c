#include "tests/unit/fixture.h"

#include "wrapper/compiler/failure.h"
#include "wrapper/mend/exports.h"
#include "wrapper/mend/flags.h"
#include "wrapper/mend/rule.h"

#include <signal.h>

TEST(every_built_in_rule_loads_and_has_a_reason) {
    struct settings settings;
    struct strvec problems = {0};
    settings_load(arena, &settings, NULL, NULL);
    struct rules rules = rules_built_in(arena, &settings, (struct rules){0}, NULL, &problems);
    assert_string_equal(joined(problems), "");
    assert_true(rules.count > 20);
    for (size_t i = 0; i < rules.count; i++) {
        assert_int_equal(rules.items[i].number, i);
        assert_true(*rule_text(arena, &rules.items[i], KEY_WHY));
        /* The memo of which ones fire does not tell sources apart. */
        assert_int_equal(rules.items[i].of[KEY_SOURCE].count, 0);
    }
}

TEST(spellings_have_one_text) {
    const char *spellings[] = {"-Wl,-zmuldefs",      "-Wl,-z,muldefs",
                               "-z muldefs",         "-zmuldefs",
                               "-Wl,-z -Wl,muldefs", "-Xlinker -z -Xlinker muldefs"};
    for (size_t i = 0; i < COUNT(spellings); i++) {
        struct flags flags = flags_parse(arena, spellings[i]);
        assert_int_equal(flags.count, 1);
        assert_string_equal(flags.items[0].text, "-Wl,-z,muldefs");
    }
    assert_string_equal(flags_parse(arena, "-Wl,--soname=x").items[0].text, "-Wl,-soname,x");
    assert_string_equal(flags_parse(arena, "-Wl,-l,m").items[0].text,
                        flags_parse(arena, "-l m").items[0].text);
}

TEST(only_what_changed_is_spelled_anew) {
    struct flags flags = flags_parse(arena, "-I x -Wl,-a,-soname -Wl,y,-b -Xlinker c,d -Wl,-f,-g");
    flags_splice(&flags, 2, NULL, 0);
    assert_string_equal(joined(flags_spell(&flags)), "-I|x|-Wl,-a|-Wl,-b|-Xlinker|c,d|-Wl,-f,-g");
}

TEST(versions) {
    const unsigned version[] = {12, 2, 0};
    bool valid;
    const char *met[] = {"12", "12.2", ">=12", "<=12", "<12.3", ">11.9", "=12.2.0"},
               *unmet[] = {"11", ">12", "<12", "12.1"};
    for (size_t i = 0; i < COUNT(met); i++)
        assert_true(version_meets(version, met[i], &valid) && valid);
    for (size_t i = 0; i < COUNT(unmet); i++)
        assert_true(!version_meets(version, unmet[i], &valid) && valid);
    version_meets(version, "=>12", &valid);
    assert_false(valid);
}

TEST(version_scripts) {
    struct exports exports;
    assert_true(exports_from_script(
        arena, bytes_of("V1 { global: api; /* c */ tf_*; # d\n local: *; }; V2 { more; } V1;"),
        &exports));
    assert_true(exports.hides_the_rest);
    assert_string_equal(arena_copy(arena, exports.list.data, exports.list.size),
                        "_ap[i]\n_tf_*\n_mor[e]\n");
    assert_true(exports_from_script(arena, bytes_of("{ local: secret; };"), &exports));
    assert_false(exports.hides_the_rest);
    assert_false(
        exports_from_script(arena, bytes_of("{ global: extern \"C++\" { ns::*; }; };"), &exports));
    assert_false(exports_from_script(arena, bytes_of("{ global: a;"), &exports));
    assert_false(exports_from_script(arena, bytes_of("{ global: f_api; local: f_*; };"), &exports));
    assert_false(
        exports_from_script(arena, bytes_of("{ global: f_*; local: f_own; *; };"), &exports));
}

TEST(failures) {
    const struct {
        int status;
        enum failure failure;
        const char *text;
    } cases[] = {
        {1 << 8, FAILURE_ORDINARY,
         "a.c:1:2: error: #error internal compiler error\n    1 | #error internal compiler "
         "error\n"},
        {1 << 8, FAILURE_CRASH, "a.c:1:2: \33[01;31minternal compiler error: \33[min f\n"},
        {1 << 8, FAILURE_CRASH, "clang: error: clang frontend command failed with exit code 132\n"},
        {1 << 8, FAILURE_STARVED, "g++: fatal error: Killed signal terminated program cc1plus\n"},
        {1 << 8, FAILURE_STARVED, "virtual memory exhausted: Cannot allocate memory\n"},
        {1 << 8, FAILURE_OBSTRUCTED, "as: error: can't write a.o: 'No space left on device'\n"},
        {1 << 8, FAILURE_ORDINARY, "a.c: In function 'onKilled':\na.c:1:2: error: x undeclared\n"},
        {139 << 8, FAILURE_CRASH, "2.\ta.c:1:2: parsing function body 'Interrupt'\n"},
        {SIGKILL, FAILURE_STARVED, ""},
        {SIGSEGV, FAILURE_CRASH, ""},
        {SIGTERM, FAILURE_UNCLEAR, ""},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(failure_of(arena, cases[i].status, bytes_of(cases[i].text)),
                         cases[i].failure);
}

MAIN(CASE(every_built_in_rule_loads_and_has_a_reason), CASE(spellings_have_one_text),
     CASE(only_what_changed_is_spelled_anew), CASE(versions), CASE(version_scripts), CASE(failures))
