#include "tests/unit/fixture.h"

#include "cache/trace/facts.h"
#include "cache/trace/recorder.h"
#include "cache/util/clock.h"

static struct folder folder;
static struct memo memo;
static struct bypass bypass;
static struct recording recording;
static struct check check;

static struct recorder *start(void) {
    clock_sleep_us(30000); /* For stamps to settle. */
    folder = folder_at(arena, "", 0);
    memo = memo_in(&folder);
    bypass = (struct bypass){0};
    return recorder_new(arena, &memo, test_directory, &bypass);
}

static struct bytes finish(struct recorder *recorder, struct strvec roots) {
    uint64_t identity;
    assert_true(recorder_finish(recorder, true, &recording));
    return facts_encode(arena, recording.facts, recording.fact_count, roots, clock_wall_ns(),
                        &identity);
}

static bool holds(struct bytes facts, struct strvec roots) {
    check = (struct check){.arena = arena, .memo = &memo, .roots = roots};
    return facts_check(&check, facts);
}

static const struct strvec no_roots;

TEST(content_decides_and_not_the_stamp) {
    write_text("a", "one");
    struct recorder *recorder = start();
    record_ask(recorder, "a", ASK_READ, true);
    struct bytes facts = finish(recorder, no_roots);
    write_text("a", "two");
    assert_false(holds(facts, no_roots));
    assert_string_equal(check.path, "a");
    write_text("a", "one");
    assert_true(holds(facts, no_roots));
}

TEST(an_absent_directory_may_appear_without_the_file) {
    struct recorder *recorder = start();
    record_ask(recorder, "d/a", ASK_READ, true);
    struct bytes facts = finish(recorder, no_roots);
    assert_int_equal(mkdir("d", 0755), 0);
    assert_true(holds(facts, no_roots));
    write_text("d/a", "");
    assert_false(holds(facts, no_roots));
    assert_int_equal(check.change, CHANGE_APPEARED);
}

TEST(a_dangling_link_is_not_covered_by_its_directory) {
    assert_int_equal(mkdir("d", 0755) | symlink("../target", "d/a"), 0);
    struct recorder *recorder = start();
    record_ask(recorder, "d/a", ASK_READ, true);
    struct bytes facts = finish(recorder, no_roots);
    write_text("target", "");
    assert_false(holds(facts, no_roots));
}

TEST(two_files_may_not_become_one) {
    write_text("a", "same");
    write_text("b", "same");
    struct recorder *recorder = start();
    record_ask(recorder, "a", ASK_READ, true);
    record_ask(recorder, "b", ASK_READ, true);
    struct bytes facts = finish(recorder, no_roots);
    assert_int_equal(unlink("b") | link("a", "b"), 0);
    assert_false(holds(facts, no_roots));
    assert_int_equal(check.change, CHANGE_ALIASES);
}

TEST(facts_move_with_their_root) {
    struct strvec one = split(arena_concat(arena, test_directory, "/one"));
    struct strvec two = split(arena_concat(arena, test_directory, "/two"));
    assert_int_equal(mkdir("one", 0755) | mkdir("two", 0755), 0);
    write_text("one/a", "text");
    struct recorder *recorder = start();
    record_ask(recorder, arena_concat(arena, one.items[0], "/a"), ASK_READ, true);
    struct bytes facts = finish(recorder, one);
    assert_false(holds(facts, two));
    write_text("two/a", "text");
    assert_true(holds(facts, two));
    assert_false(holds(facts, no_roots));
    for (facts.size--; facts.size > sizeof(uint64_t); facts.size--)
        assert_false(holds(facts, two));
}

enum { MANY = 10 };

/* Facts whose stamps are all stale, and which the memo has seen to hold. */
static struct bytes stale_facts(void) {
    assert_int_equal(mkdir("d", 0755), 0);
    for (int number = 0; number < MANY; number++)
        write_text(arena_format(arena, "%d.h", number), arena_format(arena, "%d", number));
    struct recorder *recorder = start();
    folder = folder_at(arena, "cache", 1 << 20);
    assert_true(folder_prepare(&folder));
    for (int number = 0; number < MANY; number++)
        record_ask(recorder, arena_format(arena, "%d.h", number), ASK_READ, true);
    record_ask(recorder, "d/link.h", ASK_READ, true);
    record_ask(recorder, "d/sub/a.h", ASK_READ, true);
    struct bytes facts = finish(recorder, no_roots);
    for (int number = 0; number < MANY; number++)
        assert_int_equal(chmod(arena_format(arena, "%d.h", number), 0600), 0);
    clock_sleep_us(30000);
    assert_true(holds(facts, no_roots) && holds(facts, no_roots));
    return facts;
}

TEST(a_remembered_check_hides_no_change) {
    struct bytes facts = stale_facts();
    write_text("7.h", "x");
    assert_false(holds(facts, no_roots));
    assert_string_equal(check.path, "7.h");
    write_text("7.h", "7");
    assert_true(holds(facts, no_roots));
    write_text("d/link.h", "");
    assert_false(holds(facts, no_roots));
}

/* The folder's new stamp is old enough to be remembered, and does not change again. */
static void appears_unseen(struct bytes facts, const char *path) {
    clock_sleep_us(1100 * 1000);
    assert_true(holds(facts, no_roots) && holds(facts, no_roots));
    write_text(path, "");
    assert_false(holds(facts, no_roots));
    assert_int_equal(check.change, CHANGE_APPEARED);
}

TEST(a_remembered_folder_does_not_cover_a_new_link) {
    struct bytes facts = stale_facts();
    assert_int_equal(symlink("../target", "d/link.h"), 0);
    appears_unseen(facts, "target");
}

TEST(a_remembered_folder_does_not_cover_a_new_folder) {
    struct bytes facts = stale_facts();
    assert_int_equal(mkdir("d/sub", 0755), 0);
    appears_unseen(facts, "d/sub/a.h");
}

TEST(a_temporary_is_no_effect_and_an_appended_file_is_also_a_fact) {
    write_text("log", "old");
    struct recorder *recorder = start();
    record_write(recorder, "temporary", O_RDWR | O_CREAT | O_EXCL, true);
    write_text("temporary", "x");
    record_ask(recorder, "./temporary", ASK_READ, true);
    record_rename(recorder, "temporary", "output", true);
    assert_int_equal(rename("temporary", "output"), 0);
    record_write(recorder, "log", O_WRONLY | O_APPEND, true);
    write_text("log", "older");
    assert_true(recorder_finish(recorder, true, &recording));
    assert_int_equal(recording.effect_count, 2);
    assert_string_equal(recording.effects[0].path, "output");
    assert_int_equal(recording.fact_count, 1);
    assert_true(digest_equal(recording.facts[0].content.digest, digest_of(bytes_of("old"), 0)));
}

TEST(an_input_that_changes_meanwhile_is_refused) {
    struct recorder *recorder = start();
    write_text("a", "one");
    record_ask(recorder, "a", ASK_READ, true);
    write_text("a", "two");
    assert_false(recorder_finish(recorder, true, &recording));
    assert_int_equal(bypass.reason, REASON_INPUT_CHANGED);
}

static struct recorder *seek_in_vain(void) {
    assert_int_equal(mkdir("d", 0755), 0);
    struct recorder *recorder = start();
    for (int number = 0; number < 210000; number++)
        record_ask(recorder, arena_format(arena, "d/%d.h", number), ASK_READ, true);
    record_ask(recorder, "none/deep/a.h", ASK_READ, true);
    return recorder;
}

TEST(folders_stand_in_for_very_many_absences) {
    struct bytes facts = finish(seek_in_vain(), no_roots);
    assert_true(recording.fact_count < 201000 && holds(facts, no_roots));
    assert_int_equal(mkdir("none", 0755) | mkdir("none/deep", 0755), 0);
    assert_false(holds(facts, no_roots));
    assert_int_equal(rmdir("none/deep") || rmdir("none"), 0);
    assert_true(holds(facts, no_roots));
    write_text("d/209999.h", "");
    assert_false(holds(facts, no_roots));
}

TEST(a_folder_that_stands_in_may_not_change_even_for_a_moment) {
    struct recorder *recorder = seek_in_vain();
    write_text("d/209999.h", "");
    assert_int_equal(unlink("d/209999.h"), 0);
    assert_false(recorder_finish(recorder, true, &recording));
    assert_int_equal(bypass.reason, REASON_INPUT_CHANGED);
}

MAIN(CASE(a_remembered_check_hides_no_change), CASE(a_remembered_folder_does_not_cover_a_new_link),
     CASE(a_remembered_folder_does_not_cover_a_new_folder),
     CASE(folders_stand_in_for_very_many_absences),
     CASE(a_folder_that_stands_in_may_not_change_even_for_a_moment),
     CASE(content_decides_and_not_the_stamp), CASE(an_absent_directory_may_appear_without_the_file),
     CASE(a_dangling_link_is_not_covered_by_its_directory), CASE(two_files_may_not_become_one),
     CASE(facts_move_with_their_root),
     CASE(a_temporary_is_no_effect_and_an_appended_file_is_also_a_fact),
     CASE(an_input_that_changes_meanwhile_is_refused))
