/* A response file called r, which may name itself and the file s. */
#include "tests/fuzz/harness.h"

void fuzz_seeds(struct arena *arena) {
    (void)arena;
    put_file("s", bytes_of("-O2 'a b'\n"));
    seed(bytes_of("-c \"a b.c\" -DX=\\\"y\\\" -I\\ z '@s' @missing\r\n"));
    seed(bytes_of("\xef\xbb\xbf-g\t\"\\\\\" \\\n @r"));
}

void fuzz_one(struct arena *arena, struct bytes input) {
    struct strvec words = {0}, again = {0};
    if (response_split(arena, input, &words)) {
        REQUIRE(response_split(arena, response_join(arena, words), &again) ||
                bytes_contain(input, "\f") || bytes_contain(input, "\v"));
        REQUIRE(strvec_equal(words, again));
    }
    put_file("r", input);
    struct expansion expansion = response_expand(arena, strvec_split(arena, "@r", ' '));
    REQUIRE(expansion.file_count > 1 || strvec_equal(expansion.words, words));
    REQUIRE(expansion.is_ambiguous || !expansion.excess.reason);
}
