/* Whether a stored result applies to a step. No compiler is started. */
#include "cache/trace/facts.h"
#include "tests/unit/fixture.h"
#include "wrapper/step/origins.h"
#include "wrapper/step/rebase.h"

static struct settings settings;
static struct store store;
static struct pending_checks pending;

static struct step step_of(const char *cwd, const char *command) {
    store_init(&store, folder_at(arena, "", 0));
    settings_load(arena, &settings, NULL, NULL);
    struct step step = {arena, &settings, &store, cwd, {"cc", "/no/cc", NULL}, .stdin_fd = -1};
    step.command = step_parse(&step, split(command));
    assert_true(step_plan(&step, &(struct bypass){0}));
    return step;
}

/* As a stored entry would give them back. `flags` are those of every root. */
static struct constraints constraints_of(const struct step *step, unsigned flags) {
    struct constraints made = {.roots = step->roots,
                               .root_flags = arena_alloc(arena, step->roots.count),
                               .defines = step->defines},
                       decoded;
    memset(made.root_flags, (int)flags, step->roots.count);
    constraints_add(&made, step, CONTEXT_CURRENT);
    assert_true(constraints_decode(arena, constraints_encode(arena, &made), &decoded));
    return decoded;
}

static struct fact file_at(const char *path, unsigned marks) {
    return (struct fact){.path = path, .asks = ASK_READ, .kind = FACT_FILE, .content.marks = marks};
}

/* The result read one header. */
static const struct unmet *objection(const struct step *step, const struct constraints *constraints,
                                     const char *header) {
    struct fact fact = file_at(header, 0);
    struct bytes facts = facts_encode(arena, &fact, 1, constraints->roots, 0, &(uint64_t){0});
    return constraints_check(step, constraints, facts, &pending);
}

TEST(checkouts_share_a_key) {
    struct step one = step_of("/one", "-I/one/inc -c /one/a.c");
    struct step two = step_of("/b/two", "-I /b/two/inc -c /b/two/a.c -o b.o");
    struct step other = step_of("/two", "-I/two/other -c /two/a.c");
    assert_memory_equal(&one.key, &two.key, sizeof one.key);
    assert_memory_not_equal(&one.key, &other.key, sizeof one.key);
    assert_string_equal(joined(two.roots), "/b/two");
}

TEST(a_system_folder_has_the_root_that_it_climbs_to) {
    assert_string_equal(joined(step_of("/p", "-isystem /sdk/bin/../include -c a.c").roots), "/sdk");
    assert_string_equal(joined(step_of("/p", "-I/sdk/bin/../include -c a.c").roots), "/sdk/bin");
}

TEST(a_root_moves_as_its_flags_allow) {
    struct step one = step_of("/one", "-c /one/a.c"), two = step_of("/two", "-c /two/a.c");
    struct constraints free = constraints_of(&one, 0), pinned = constraints_of(&one, ROOT_PINNED);
    assert_null(objection(&two, &free, "/one/v.h"));
    assert_int_equal(pending.checks, 0);
    assert_null(objection(&one, &pinned, "/one/v.h"));
    assert_int_equal(objection(&two, &pinned, "/one/v.h")->kind, UNMET_ROOTS);
}

TEST(a_path_that_stays_may_not_come_under_a_root) {
    struct step one = step_of("/one", "-ffile-prefix-map=/one=. -c /one/a.c");
    struct step two = step_of("/two", "-ffile-prefix-map=/two=. -c /two/a.c");
    struct constraints constraints = constraints_of(&one, 0);
    assert_null(objection(&two, &constraints, "/sdk/v.h"));
    assert_non_null(objection(&two, &constraints, "/two/v.h"));
    assert_non_null(objection(&two, &constraints, "/two-sdk/v.h"));
    assert_non_null(objection(&two, &constraints, "/one-sdk/v.h"));
}

TEST(includes_are_confirmed_for_one_place_and_macros_for_all) {
    struct step one = step_of("/one", "-c /one/a.c"), two = step_of("/two", "-c /two/a.c"),
                three = step_of("/three", "-c /three/a.c");
    struct constraints constraints = constraints_of(&one, ROOT_CHECK_MACROS | ROOT_CHECK_INCLUDES);
    assert_null(objection(&two, &constraints, "/one/v.h"));
    assert_int_equal(pending.checks, ROOT_CHECK_MACROS | ROOT_CHECK_INCLUDES);
    assert_true(rebase_confirms(&two, &pending, split("/two/v.h")));
    assert_false(rebase_confirms(&two, &pending, split("/one/v.h")));
    rebase_settle(&two, &constraints);
    assert_null(objection(&two, &constraints, "/one/v.h"));
    assert_int_equal(pending.checks, 0);
    assert_null(objection(&three, &constraints, "/one/v.h"));
    assert_int_equal(pending.checks, ROOT_CHECK_INCLUDES);
}

TEST(an_entry_of_the_first_release_stays_where_it_was_made) {
    struct step one = step_of("/one", "-c /one/a.c"), two = step_of("/two", "-c /two/a.c");
    struct constraints constraints = constraints_of(&one, 0);
    constraints.context = 0;
    assert_null(objection(&one, &constraints, "/usr/include/stdio.h"));
    assert_non_null(objection(&two, &constraints, "/usr/include/stdio.h"));
}

TEST(the_context_counts_only_if_the_result_depends_on_it) {
    struct step one = step_of("/one", "-c a.c"), two = step_of("/two", "-c a.c");
    struct constraints constraints = constraints_of(&one, 0);
    assert_null(objection(&two, &constraints, "v.h"));
    constraints_add(&constraints, &one, CONTEXT_CWD);
    assert_null(objection(&one, &constraints, "v.h"));
    assert_non_null(objection(&two, &constraints, "v.h"));
}

TEST(another_macro_needs_the_preprocessor_or_misses) {
    struct step plain = step_of("/p", "-c a.c"), added = step_of("/p", "-DNEW=1 -c a.c"),
                reserved = step_of("/p", "-D_GNU_SOURCE -c a.c");
    struct constraints constraints = constraints_of(&plain, 0);
    assert_non_null(objection(&added, &constraints, "v.h"));
    constraints.ignores_unused_macros = true;
    assert_null(objection(&added, &constraints, "v.h"));
    assert_string_equal(joined(pending.macros), "NEW");
    assert_non_null(objection(&reserved, &constraints, "v.h"));
}

static unsigned origin_flags(const char *flags, unsigned marks) {
    struct step step = step_of("/w/one", arena_concat(arena, flags, " -c /w/one/a.c"));
    struct fact header = file_at("/usr/include/v.h", marks);
    unsigned char found = 0;
    origins_find(&step, &(struct recording){.facts = &header, .fact_count = 1},
                 &(struct constraints){.root_flags = &found});
    return found;
}

TEST(nothing_else_may_lead_into_a_root) {
    assert_int_equal(origin_flags("-I/w/one/inc -L/w --sysroot=/", 0), 0);
    assert_int_equal(origin_flags("--sysroot=/w", 0), ROOT_PINNED);
    assert_int_equal(origin_flags("-I=/w/one/inc", 0), ROOT_PINNED);
    assert_int_equal(origin_flags("", MARK_INCLUDES_ANY_PATH), ROOT_CHECK_INCLUDES);
}

MAIN(CASE(checkouts_share_a_key), CASE(a_system_folder_has_the_root_that_it_climbs_to),
     CASE(a_root_moves_as_its_flags_allow), CASE(a_path_that_stays_may_not_come_under_a_root),
     CASE(includes_are_confirmed_for_one_place_and_macros_for_all),
     CASE(an_entry_of_the_first_release_stays_where_it_was_made),
     CASE(the_context_counts_only_if_the_result_depends_on_it),
     CASE(another_macro_needs_the_preprocessor_or_misses), CASE(nothing_else_may_lead_into_a_root))
