/* Builds a small program through ccshim and with the bare compiler, after each kind of change that
 * a cache must notice, and compares the bytes. */
#include "wrapper/cli/doctor/doctor.h"

#include "cache/util/child.h"
#include "cache/util/clock.h"
#include "cache/util/paths.h"
#include "wrapper/why/miss.h"

#include <unistd.h>

enum { SIZE_LIMIT = 64 << 20, SETTLING_US = 20000 };

static const struct edit {
    const char *name;
    const char *header, *text; /* What is written first. */
    bool links;
} changes[] = {
    {"a compile", "include/value.h", "#define VALUE 1\n", false},
    {"an edited header", "include/value.h", "#define VALUE 2\n", false},
    {"a shadowing header", "earlier/value.h", "#define VALUE 3\n", false},
    {"a link", NULL, NULL, true},
    {"a changed object", "earlier/value.h", "#define VALUE 4\n", true},
};

struct test {
    struct doctor *doctor;
    struct trial trial;
    const char *name, *folder;
};

static const char *file_of(const struct test *test, const char *name) {
    return path_join(test->doctor->cli->arena, test->folder, name);
}

static struct strvec command_for(const struct test *test, bool links) {
    struct arena *arena = test->doctor->cli->arena;
    struct strvec words = {0};
    strvec_extend(arena, &words, test->trial.flags);
    if (links)
        ADD_WORDS(arena, &words, file_of(test, "main.o"), "-o", file_of(test, "main"));
    else
        ADD_WORDS(arena, &words, "-I", file_of(test, "earlier"), "-I", file_of(test, "include"),
                  "-c", arena_concat(arena, file_of(test, "main"), test->trial.extension), "-o",
                  file_of(test, "main.o"));
    return words;
}

/* Returns what it wrote, which is empty if it failed. */
static struct bytes run_bare(const struct test *test, struct strvec words) {
    struct arena *arena = test->doctor->cli->arena;
    const char *output = words.items[words.count - 1];
    const char **argv = ARENA_NEW(arena, const char *, words.count + 2);
    struct bytes made;
    argv[0] = test->trial.compiler.path;
    memcpy(argv + 1, words.items, words.count * sizeof *argv);
    unlink(output);
    return !child_run(&(struct child){argv, .hides_errors = true, .has_own_group = true},
                      &(struct buffer){.arena = arena}) &&
                   read_file(arena, output, SIZE_LIMIT, &made)
               ? made
               : (struct bytes){"", 0};
}

static bool give_up(const struct test *test, const struct edit *change, const char *cause) {
    doctor_note(test->doctor, "self-test",
                arena_format(test->doctor->cli->arena, "%s could not be tried with %s: %s",
                             test->name, change->name, cause),
                NULL);
    return false;
}

static bool try_change(const struct test *test, const struct edit *change) {
    struct arena *arena = test->doctor->cli->arena;
    if (change->header && !trial_write(file_of(test, change->header), change->text))
        return give_up(test, change, "a file cannot be written");
    if (change->header && change->links)
        run_bare(test, command_for(test, false));
    struct strvec words = command_for(test, change->links);
    struct bytes expected = run_bare(test, words);
    struct trial_outcome outcome;
    if (!expected.size)
        return give_up(test, change, "it fails without ccshim");
    clock_sleep_us(SETTLING_US);
    for (int round = 0; round < 2; round++) {
        outcome = trial_compile(&test->trial, (struct trial_round){"first", .as_typed = words});
        if (outcome.obstacle)
            return give_up(test, change, outcome.obstacle);
        if (!outcome.failure && trial_made(&outcome, expected))
            continue;
        if (!outcome.failure &&
            !trial_made(&(struct trial_outcome){.object = run_bare(test, words)}, expected))
            return give_up(test, change, "its output differs from run to run");
        doctor_problem(test->doctor, "self-test",
                       arena_format(arena, "%s gives a wrong result through ccshim with %s: %s",
                                    test->name, change->name,
                                    outcome.failure ? outcome.failure
                                                    : "the output is not the bare compiler's"),
                       "set cache = off, and report this with the output of `ccshim doctor`");
        return false;
    }
    if (outcome.call.outcome == OUTCOME_HIT)
        return true;
    const char *remedy, *cause = miss_split(arena, outcome.call.why, &remedy);
    test->doctor->loses_hits = true;
    doctor_note(test->doctor, "self-test",
                arena_format(arena, "%s is right with %s, but does not then hit: %s", test->name,
                             change->name, cause),
                remedy);
    return false;
}

void doctor_self_test(struct doctor *doctor, const struct trial *trial, const char *name) {
    struct arena *arena = doctor->cli->arena;
    struct test test = {doctor, *trial, name, path_join(arena, trial->scratch, "self-test")};
    const char *source = arena_concat(arena, file_of(&test, "main"), trial->extension);
    FOR_STRINGS (folder, STRINGS("", "earlier", "include"))
        mkdir(file_of(&test, folder), 0700);
    trial_write(source, "#include <value.h>\nint main(void) { return VALUE; }\n");
    for (size_t i = 0; i < COUNT(changes); i++)
        if (!try_change(&test, &changes[i]))
            return;
    doctor_ok(doctor, "self-test",
              arena_concat(arena, name,
                           " matches the bare compiler and hits: an edit, a shadowing header, a "
                           "link and a changed object"));
}
