/* A settings file, whose rules are then applied to a compile and a link. */
#include "tests/fuzz/harness.h"

#include "wrapper/mend/mend.h"

#include <stdlib.h>

void fuzz_seeds(struct arena *arena) {
    static const char *const values[] = {"1.5 GiB", "on", "80%", "2.5s", "grpcs://a.test:1", "a=b"};
    for (size_t i = 0; i < COUNT(values); i++)
        for (int id = 0; id < SETTING_COUNT; id++)
            seed_as(arena, 0,
                    bytes_of(arena_format(arena, "%s = %s\r\n", setting_name(id), values[i])));
    const char *rule = strstr(rules_built_in_text().data, "\n[");
    for (char compiler = 0; rule; compiler++) {
        const char *next = strstr(rule + 1, "\n[");
        seed_as(arena, compiler, (struct bytes){rule, next ? (size_t)(next - rule) : strlen(rule)});
        rule = next;
    }
    seed_as(arena, 0,
            bytes_of("\xef\xbb\xbf[rule x]\nsource = lib/*\nversion = >=12 <14.1\n"
                     "replace = -W* -O* => -Wno-* '-DA=* b'\ndrop = -Wl,-z\nadd = -g\n"));
    setenv("CCSHIM_CONFIG", "settings", 1);
}

void fuzz_one(struct arena *arena, struct bytes input) {
    static const char *const commands[] = {
        "-c lib/a.c -O2 -Wall -Werror -mavx2 -fopenmp -I x",
        "a.o -lm -Wl,-z,now,--whole-archive b.a -Xlinker -rpath -Xlinker x -o a"};
    unsigned choice = take_byte(&input);
    put_file("settings", input);
    struct step *step =
        pretend_step(arena, choice, strvec_split(arena, commands[choice / 8 % 2], ' '));
    struct settings *settings = (struct settings *)step->settings;
    REQUIRE(settings->file_count == 1);
    for (int id = 0; id < SETTING_COUNT; id++)
        REQUIRE(settings->of[id].text);
    struct mending mending = {rules_of_user(arena, settings), .pretend = true};
    if (!mending.of_user.count)
        return;
    struct command typed = step->command;
    mend(step, &mending);
    mend_explain_failure(step, &typed, mending.of_user, FAILURE_ORDINARY, bytes_of("a: error: b"));
}
