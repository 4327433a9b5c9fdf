/* Dependency files: read, and written again for another target and root. */
#include "tests/fuzz/harness.h"

#include "wrapper/compiler/dependencies.h"

void fuzz_seeds(struct arena *arena) {
    (void)arena;
    seed(bytes_of("a.o: /old/a.c /usr/include/stdio.h \\\n b\\ c.h d$$e.h f\\#.h\n"));
    seed(bytes_of("a.o b.o: a.c \\\n  /old/v.h\n\n/old/v.h:\n"));
}

void fuzz_one(struct arena *arena, struct bytes input) {
    struct strvec targets = strvec_split(arena, "./x.o y.o", ' ');
    struct strvec from = strvec_split(arena, "/old", ':'), to = strvec_split(arena, "/n w", ':');
    struct dependencies before, after;
    struct bytes text;
    bool understood = dependencies_parse(arena, input, &before);
    for (int style = STYLE_GCC; style <= STYLE_CLANG; style++) {
        REQUIRE(understood ==
                dependencies_rewrite(arena, input, style, targets, from, from, &text));
        if (!understood)
            continue;
        REQUIRE(dependencies_parse(arena, text, &after) && strvec_equal(before.files, after.files));
        REQUIRE(dependencies_rewrite(arena, input, style, targets, from, to, &text));
        REQUIRE(dependencies_parse(arena, text, &after) && before.files.count == after.files.count);
    }
}
