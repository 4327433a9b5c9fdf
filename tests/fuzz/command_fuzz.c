/* Command lines, a word to a line: parsed, mended by the built-in rules, and keyed. */
#include "tests/fuzz/harness.h"

#include "wrapper/mend/mend.h"

void fuzz_seeds(struct arena *arena) {
    static const char *const commands[] = {
        "-O2 -g -Wall -Wextra -DA=1 -UB -I/project/include -isystem /opt/x -c /project/a.c -o a.o",
        "-c a.cc -MD -MF a.d -MT a.o -ffile-prefix-map=/project=. -frandom-seed=1 -march=native",
        "-x c - -E -fno-canonical-system-headers -Wp,-DA,-UB --sysroot=/s -fopenmp @missing",
        "a.o -Lx -lm -Wl,--whole-archive,b.a,--no-whole-archive -Xlinker -rpath -Xlinker $ORIGIN:y",
        "a.o -Wl,--as-needed,-z,now,--gc-sections,--version-script=v,-soname,s -lgomp -lrt -shared",
        "-c a.cu -fPIC -gencode arch=compute_35,code=sm_35 -std=gnu++1z -mavx2 -Wl,-Bstatic -lz"};
    put_file("v", bytes_of("V1 { global: f; local: *; };\n"));
    for (size_t i = 0; i < COUNT(commands); i++)
        for (char compiler = 0; compiler < 5; compiler++)
            seed_as(arena, compiler,
                    bytes_of(strvec_join(arena, strvec_split(arena, commands[i], ' '), '\n')));
    for (size_t i = 0; i < option_count; i++)
        seed_as(arena, (char)i, bytes_of(arena_concat(arena, option_table[i].name, "\na.c")));
}

static void check_parse(struct arena *arena, const struct command *command) {
    struct strvec spelled = {0};
    FOR_ARGUMENTS (argument, command) {
        command_spell(arena, command, argument, &spelled);
    }
    REQUIRE(strvec_equal(spelled, command->expansion.words));

    const struct argument **order = command_in_order(arena, command);
    bool *seen = ARENA_NEW(arena, bool, command->count);
    for (size_t i = 0; i < command->count; i++) {
        REQUIRE(!seen[order[i] - command->arguments]);
        seen[order[i] - command->arguments] = true;
    }

    struct flags flags = flags_of(arena, command);
    REQUIRE(strvec_equal(flags_spell(&flags), command->expansion.words));
}

void fuzz_one(struct arena *arena, struct bytes input) {
    unsigned choice = take_byte(&input);
    struct step *step = pretend_step(
        arena, choice, strvec_split(arena, arena_copy(arena, input.data, input.size), '\n'));
    check_parse(arena, &step->command);
    mend(step, &(struct mending){.pretend = true});
    step_plan(step, &(struct bypass){0});
}
