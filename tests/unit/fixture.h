/* Each test gets an arena, and an empty working directory that is removed afterwards. */
#pragma once

#include "cache/util/files.h"
#include "cache/util/strvec.h"
#include "wrapper/args/response.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

static struct arena test_arena, *const arena = &test_arena;
static const char *test_directory;

static inline int set_up(void **state) {
    (void)state;
    test_directory = mkdtemp(arena_concat(arena, temporary_directory(), "/ccshim-unit-XXXXXX"));
    return test_directory ? chdir(test_directory) : -1;
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static inline int tear_down(void **state) {
    (void)state;
    int result = chdir("/") || nftw(test_directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    arena_release(arena);
    return result;
}

#define TEST(name) static void name(void **state __attribute__((unused)))
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define MAIN(...)                                                                                  \
    int main(void) {                                                                               \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return cmocka_run_group_tests(tests, NULL, NULL);                                          \
    }

static inline void write_bytes(const char *path, struct bytes content) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    assert_true(fd >= 0 && write_all(fd, content.data, content.size));
    close(fd);
}

static inline void write_text(const char *path, const char *text) {
    write_bytes(path, bytes_of(text));
}

static inline struct strvec split(const char *text) {
    struct strvec words = {0};
    response_split(arena, bytes_of(text), &words);
    return words;
}

static inline const char *joined(struct strvec words) {
    return strvec_join(arena, words, '|');
}
