/* A writer makes a selector in one checkout, and a reader takes it in another. */
#include "tests/unit/fixture.h"

#include "cache/trace/portable_facts.h"
#include "wrapper/remote_cache/selector.h"
#include "wrapper/remote_cache/slot.h"

static struct step *checkout(const char *name) {
    struct step *step = ARENA_NEW(arena, struct step, 1);
    const char *root = arena_format(arena, "%s/%s", test_directory, name);
    struct settings *settings = ARENA_NEW(arena, struct settings, 1);
    for (int id = 0; id < SETTING_COUNT; id++)
        settings->of[id].text = "";
    *step = (struct step){.arena = arena,
                          .settings = settings,
                          .store = ARENA_NEW(arena, struct store, 1),
                          .cwd = root,
                          .compiler = {.path = "/nowhere/cc", .name = "cc"},
                          .command = command_parse(arena, split("-c a.c")),
                          .key_fields = split("some flags"),
                          .stdin_fd = -1};
    store_init(step->store, folder_at(arena, "", 0));
    strvec_push(arena, &step->roots, root);
    assert_int_equal(mkdir(name, 0755), 0);
    write_text(arena_concat(arena, name, "/a.h"), "int a;");
    return step;
}

/* It read a.h, and found no b.h. */
static struct result result_of(const struct step *step) {
    static const char *const names[] = {"/a.h", "/b.h"};
    struct result result = {
        .constraints = {.roots = step->roots, .root_flags = arena_alloc(arena, 1)}};
    for (size_t i = 0; i < COUNT(names); i++) {
        struct fact *fact = ARENA_PUSH(arena, result.facts, result.fact_count);
        *fact = (struct fact){.path = arena_concat(arena, step->cwd, names[i]), .asks = ASK_READ};
        assert_true(question_answer(&step->store->memo, fact));
    }
    return result;
}

static bool selects(const struct step *reader, const struct step *writer,
                    const struct result *result) {
    struct selection made, taken;
    struct bytes selector = selection_make(writer, result, &made);
    assert_true(selector.size);
    return selection_take(reader, selector, &taken) && cas_digest_equal(made.key, taken.key);
}

TEST(a_selector_has_no_content_root_or_absent_path) {
    struct step *one = checkout("one");
    struct result result = result_of(one);
    struct bytes selector = selection_make(one, &result, &(struct selection){0});
    assert_true(bytes_contain(selector, "a.h"));
    assert_false(bytes_contain(selector, "b.h") || bytes_contain(selector, "int a;") ||
                 bytes_contain(selector, test_directory));
}

TEST(the_key_follows_a_fact) {
    struct step *one = checkout("one"), *two = checkout("two");
    struct result result = result_of(one);
    assert_true(selects(two, one, &result));
    write_text("two/a.h", "int b;");
    assert_false(selects(two, one, &result));
    assert_int_equal(unlink("two/a.h"), 0);
    assert_false(selects(two, one, &result));
}

TEST(a_root_counts_only_if_it_is_pinned) {
    struct step *one = checkout("one"), *two = checkout("two");
    struct result result = result_of(one);
    assert_true(selects(two, one, &result));
    result.constraints.root_flags[0] = ROOT_PINNED;
    assert_true(selects(one, one, &result));
    assert_false(selects(two, one, &result));
}

TEST(a_variable_counts_only_under_its_constraint) {
    struct step *one = checkout("one");
    struct result plain = result_of(one), dated = result_of(one);
    setenv("SOURCE_DATE_EPOCH", "12345", true);
    constraints_add(&dated.constraints, one, CONTEXT_EPOCH);
    assert_true(selects(one, one, &dated));
    assert_false(bytes_contain(selection_make(one, &dated, &(struct selection){0}), "12345"));
    setenv("SOURCE_DATE_EPOCH", "67890", true);
    assert_false(selects(one, one, &dated));
    assert_true(selects(one, one, &plain));
}

TEST(the_key_follows_the_flags_and_the_macros) {
    struct step *one = checkout("one"), *two = checkout("two"), *three = checkout("three");
    struct result result = result_of(one);
    two->key_fields = split("other flags");
    three->defines = split("-DA");
    assert_false(selects(two, one, &result) || selects(three, one, &result));
}

TEST(no_selector_is_made_once_an_input_has_changed) {
    struct step *one = checkout("one");
    struct result result = result_of(one);
    write_text("one/a.h", "int other;");
    assert_int_equal(selection_make(one, &result, &(struct selection){0}).size, 0);
}

TEST(a_damaged_selector_never_leads_to_the_result) {
    struct step *one = checkout("one");
    struct result result = result_of(one);
    struct selection made, taken;
    struct bytes selector = selection_make(one, &result, &made);
    for (size_t at = 0; at < selector.size; at++) {
        assert_false(selection_take(one, (struct bytes){selector.data, at}, &taken));
        for (int bit = 0; bit < 8; bit++) {
            char *damaged = arena_copy(arena, selector.data, selector.size);
            damaged[at] = (char)(damaged[at] ^ 1 << bit);
            assert_false(selection_take(one, (struct bytes){damaged, selector.size}, &taken) &&
                         cas_digest_equal(taken.key, made.key));
        }
    }
}

static bool takes(const struct step *step, uint64_t version, uint64_t context, size_t roots,
                  size_t searches) {
    struct buffer selector = {.arena = arena};
    put_number(&selector, version);
    put_number(&selector, false);
    put_number(&selector, context);
    put_bytes(&selector, (struct bytes){arena_alloc(arena, roots), roots});
    put_number(&selector, searches);
    while (searches--)
        put_string(&selector, "no-such-program");
    put_bytes(&selector, questions_encode(arena, &(struct fact){0}, 0, step->roots));
    return selection_take(step, buffer_bytes(&selector), &(struct selection){0});
}

TEST(a_selector_beyond_its_limits_is_refused) {
    struct step *one = checkout("one");
    assert_true(takes(one, 1, 0, 1, 1));
    assert_false(takes(one, 2, 0, 1, 1));
    assert_false(takes(one, 1, 1U << CONTEXT_COUNT, 1, 1));
    assert_false(takes(one, 1, 0, 2, 1));
    assert_false(takes(one, 1, 0, 1, 20000));
}

static bool same_bytes(struct bytes a, struct bytes b) {
    return a.size == b.size && !memcmp(a.data, b.data, a.size);
}

TEST(a_slot_has_a_peak_that_changes_only_when_it_must) {
    static const uint64_t mib = 1 << 20;
    const struct bytes selector = bytes_of("\1selector");
    struct slot_peaks peaks = {0};
    assert_true(same_bytes(slot_decode(arena, &peaks, selector), selector));
    assert_int_equal(peaks.newest, 0);
    struct bytes slot = slot_encode(arena, &peaks, selector, 300 * mib);
    assert_true(same_bytes(slot_decode(arena, &peaks, slot), selector));
    assert_int_equal(peaks.newest, 320 * mib);
    assert_true(same_bytes(slot_encode(arena, &peaks, selector, 330 * mib), slot));
    assert_true(same_bytes(slot_encode(arena, &peaks, selector, 250 * mib), slot));
    assert_false(same_bytes(slot_encode(arena, &peaks, selector, 600 * mib), slot));
    assert_false(same_bytes(slot_encode(arena, &peaks, selector, 50 * mib), slot));
    assert_int_equal(slot_decode(arena, &peaks, (struct bytes){slot.data, slot.size - 1}).size, 0);
}

MAIN(CASE(a_slot_has_a_peak_that_changes_only_when_it_must),
     CASE(a_selector_has_no_content_root_or_absent_path), CASE(the_key_follows_a_fact),
     CASE(a_root_counts_only_if_it_is_pinned), CASE(a_variable_counts_only_under_its_constraint),
     CASE(the_key_follows_the_flags_and_the_macros),
     CASE(no_selector_is_made_once_an_input_has_changed),
     CASE(a_damaged_selector_never_leads_to_the_result),
     CASE(a_selector_beyond_its_limits_is_refused))
