#include "tests/fuzz/harness.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/identity.h"
#include "wrapper/mend/rule.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const struct {
    const char *path;
    const char *family;
    const char *triple, *os;
} compilers[] = {
    {"./gcc", "gcc", "x86_64-linux-gnu", "linux"},
    {"./clang", "llvm-clang", "x86_64-pc-linux-gnu", "linux"},
    {"./clang++", "apple-clang", "arm64-apple-darwin23", "darwin"},
    {"./g++", "gcc", "aarch64-linux-gnu", "linux"},
    {"./nvcc", "nvcc", "", ""},
};
static size_t chosen;

_Noreturn void broken(const char *claim, const char *file, int line) {
    fprintf(stderr, "%s:%d: not so: %s\n", file, line, claim);
    abort();
}

void put_file(const char *name, struct bytes content) {
    /* Truncating to nothing would make ext4 write the file out. */
    int fd = open(name, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    REQUIRE(fd >= 0 && write_all(fd, content.data, content.size) &&
            ftruncate(fd, (off_t)content.size) == 0);
    close(fd);
}

void seed(struct bytes input) {
    struct arena arena = {0};
    put_file(path_join(&arena, "../corpus", digest_hex(&arena, digest_of(input, 0))), input);
    arena_release(&arena);
}

void seed_as(struct arena *arena, char kind, struct bytes input) {
    struct buffer whole = {.arena = arena};
    buffer_add_char(&whole, kind);
    buffer_add(&whole, input.data, input.size);
    seed(buffer_bytes(&whole));
}

unsigned char take_byte(struct bytes *input) {
    if (!input->size)
        return 0;
    input->size--;
    return (unsigned char)*input->data++;
}

bool leads_outside(const char *path) {
    return *path == '/' || strstr(path, "..");
}

struct step *pretend_step(struct arena *arena, unsigned choice, struct strvec arguments) {
    struct step *step = ARENA_NEW(arena, struct step, 1);
    struct settings *settings = ARENA_NEW(arena, struct settings, 1);
    chosen = choice % COUNT(compilers);
    settings_load(arena, settings, NULL, NULL);
    *step = (struct step){arena,
                          settings,
                          ARENA_NEW(arena, struct store, 1),
                          "/project/build",
                          {compilers[chosen].path, compilers[chosen].path, NULL},
                          .command = command_parse(arena, arguments),
                          .stdin_fd = STDIN_FILENO};
    store_init(step->store, folder_at(arena, "", 0));
    return step;
}

/* The linker puts each __wrap_ function in the place of the product's: see fuzz.mk. */

int __real_open_regular(int directory, const char *path, struct stat *status);
bool __real_read_file(struct arena *arena, const char *path, size_t limit, struct bytes *content);

int __wrap_open_regular(int directory, const char *path, struct stat *status) {
    errno = ENOENT;
    return leads_outside(path) ? -1 : __real_open_regular(directory, path, status);
}

bool __wrap_read_file(struct arena *arena, const char *path, size_t limit, struct bytes *content) {
    errno = ENOENT;
    return !leads_outside(path) && __real_read_file(arena, path, limit, content);
}

void __wrap_run_program(struct arena *arena, const struct launch *launch, struct report *report) {
    (void)arena, (void)launch;
    *report = (struct report){.ending = ENDING_NO_RESOURCES};
}

struct identity __wrap_identity_of(struct store *store, const struct compiler *compiler,
                                   const struct command *command) {
    (void)compiler, (void)command;
    struct arena *arena = store->folder.arena;
    struct identity identity = {
        NULL, {12, 2, 0}, compilers[chosen].triple, compilers[chosen].os, {0}};
    FOR_FAMILIES (family) {
        if (!strcmp(family->name, compilers[chosen].family))
            identity.family = family;
    }
    strvec_push(arena, &identity.architectures, architecture_word(arena, identity.triple));
    return identity;
}

struct rules __real_rules_built_in(struct arena *arena, const struct settings *settings,
                                   struct rules of_user, const struct rule_set *chosen,
                                   struct strvec *problems);

/* Parsing them for each input would take most of the time. */
struct rules __wrap_rules_built_in(struct arena *arena, const struct settings *settings,
                                   struct rules of_user, const struct rule_set *some,
                                   struct strvec *problems) {
    static struct arena lasting;
    static struct rules all;
    (void)arena, (void)of_user, (void)some;
    if (!all.count)
        all = __real_rules_built_in(&lasting, settings, (struct rules){0}, NULL, problems);
    return all;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer's signature. */
int LLVMFuzzerInitialize(int *argc, char ***argv) {
    struct arena arena = {0};
    (void)argc, (void)argv;
    if (access("../corpus", W_OK) != 0) {
        fputs("run this through tools/fuzz\n", stderr);
        exit(2);
    }
    fuzz_seeds(&arena);
    arena_release(&arena);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct arena arena = {0};
    fuzz_one(&arena, (struct bytes){(const char *)data, size});
    arena_release(&arena);
    return 0;
}
