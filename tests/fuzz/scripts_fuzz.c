/* The text of a script, as each language would take it. */
#include "tests/fuzz/harness.h"

#include "wrapper/mentions/scripts.h"
#include "wrapper/mentions/shell.h"

void fuzz_seeds(struct arena *arena) {
    (void)arena;
    seed(bytes_of("import os, a as b\ne = dict(os.environ); s = {1, 2} # x\n"
                  "f(f'{e[\"A\"]}', env=e, k=sorted(s), x='B' in e, y=getattr(b, '''c'''))\n"));
    seed(bytes_of("my %h = (); print $ENV{'A'}, $ENV{\"B_$x\"}, $$, sort keys %h if -M $f;"));
    seed(bytes_of("A=1 set; cd -; export -p \"${!B*}\" ~/x \\$$y $((C + 1)); wait $!"));
    seed(bytes_of("BEGIN { print ENVIRON[\"A\"], rand() }"));
}

void fuzz_one(struct arena *arena, struct bytes input) {
    struct bytes text = {arena_copy(arena, input.data, input.size), input.size};
    struct mentions mentions = {.arena = arena};
    struct script script = {.mentions = &mentions};
    shell_read_text(&mentions, text);
    perl_read(&script, text);
    awk_read(&script, text);
    python_read(&script, text);
    python_finish(&script);
    struct mentions again = mentions_decode(arena, mentions_encode(&mentions));
    REQUIRE(again.name_count == mentions.name_count && again.any_variable == mentions.any_variable);
}
