#include "tests/unit/fixture.h"

#include "wrapper/governor/governor.h"
#include "wrapper/governor/policy.h"
#include "wrapper/governor/running.h"

#include <poll.h>
#include <sys/wait.h>

enum { LIMIT = 100, MOST_STEPS = 8 };

static uint64_t next_random(uint64_t *state, uint64_t bound) {
    ++*state;
    return hash_of(state, sizeof *state, 0) % bound;
}

static bool admits(const struct claim *claims, size_t count, size_t own) {
    struct claim sorted[MOST_STEPS];
    memcpy(sorted, claims, count * sizeof *claims);
    return policy_admits(sorted, count, &claims[own], false);
}

static struct claim random_arrival(uint64_t *random, uint64_t id) {
    bool is_heavy = next_random(random, 5) == 0;
    return (struct claim){.id = id,
                          .arrived_ns = id,
                          .flags = next_random(random, 30) ? 0 : CLAIM_ALONE,
                          .need = 1 + next_random(random, is_heavy ? 3 * LIMIT / 2 : LIMIT / 5),
                          .allowances = {{POOL_MACHINE, LIMIT, LIMIT}}};
}

static void check_the_budget_is_kept(const struct claim *claims) {
    uint64_t running = 0, bytes = 0, flags = 0;
    for (size_t i = 0; i < MOST_STEPS; i++) {
        if (claims[i].flags & CLAIM_RUNNING) {
            running++;
            bytes += claims[i].need;
            flags |= claims[i].flags;
        }
    }
    assert_true(running <= 1 || (bytes <= LIMIT && !(flags & CLAIM_ALONE)));
}

/* A build of endless steps, each of which looks for room at random moments. A step waits at most
 * for each elder, and for those that passed each of them. */
TEST(a_busy_build_keeps_the_budget_and_starves_no_step) {
    enum { TICKS = 50000, LONGEST_STEP = 20, LONGEST_WAIT = 2 * MOST_STEPS * LONGEST_STEP };
    struct claim claims[MOST_STEPS];
    uint64_t since[MOST_STEPS] = {0}, ends[MOST_STEPS] = {0}, random = 0, arrivals = 0, passes = 0;
    for (size_t i = 0; i < MOST_STEPS; i++)
        claims[i] = random_arrival(&random, ++arrivals);
    for (uint64_t tick = 0, latest_started = 0; tick < TICKS; tick++) {
        for (size_t i = 0; i < MOST_STEPS; i++) {
            if ((claims[i].flags & CLAIM_RUNNING) && tick >= ends[i]) {
                claims[i] = random_arrival(&random, ++arrivals);
                since[i] = tick;
            }
            if (claims[i].flags & CLAIM_RUNNING)
                continue;
            assert_in_range(tick - since[i], 0, LONGEST_WAIT);
            if (next_random(&random, 2) && admits(claims, MOST_STEPS, i)) {
                claims[i].flags |= CLAIM_RUNNING;
                ends[i] = tick + 1 + next_random(&random, LONGEST_STEP);
                passes += claims[i].id < latest_started;
                latest_started = claims[i].id;
            }
        }
        check_the_budget_is_kept(claims);
    }
    assert_true(passes > arrivals / 10);
}

TEST(no_room_is_due_while_an_idle_step_is_in_the_way) {
    struct claim claims[] = {
        {.id = 1, .arrived_ns = 1, .need = LIMIT, .allowances = {{POOL_MACHINE, LIMIT, LIMIT}}},
        {.id = 2,
         .arrived_ns = 2,
         .flags = CLAIM_RUNNING,
         .need = 1,
         .allowances = {{POOL_MACHINE, LIMIT, LIMIT}}},
        {.id = 3, .arrived_ns = 3, .need = 1, .allowances = {{POOL_MACHINE, LIMIT, LIMIT}}}};
    assert_false(admits(claims, COUNT(claims), 2));
    claims[1].flags |= CLAIM_IDLE;
    assert_true(admits(claims, COUNT(claims), 2));
    assert_false(admits(claims, COUNT(claims), 0));
}

static enum run_order order_for(const struct claim *claims, size_t count, size_t own) {
    struct claim sorted[MOST_STEPS];
    memcpy(sorted, claims, count * sizeof *claims);
    return policy_rule(sorted, count, &claims[own]).order;
}

static struct claim random_runner(uint64_t *random, uint64_t id) {
    static const uint64_t flags[] = {CLAIM_IDLE, CLAIM_PIPED, CLAIM_PRESSED, CLAIM_UNREPEATABLE};
    struct claim claim = {.id = id,
                          .flags = CLAIM_RUNNING | CLAIM_MEASURED,
                          .in_use = next_random(random, LIMIT / 2),
                          .expected = next_random(random, LIMIT),
                          .started_ns = next_random(random, 5),
                          .allowances = {{2 + next_random(random, 2), LIMIT, LIMIT},
                                         {POOL_MACHINE, 3 * LIMIT / 2, 3 * LIMIT / 2}}};
    for (size_t i = 0; i < COUNT(flags); i++)
        claim.flags |= next_random(random, 5) ? 0 : flags[i];
    return claim;
}

TEST(a_step_at_work_always_goes_on_and_none_is_ended_unsafely) {
    uint64_t random = 0, orders[RUN_LATER + 1] = {0};
    for (int round = 0; round < 20000; round++) {
        struct claim claims[MOST_STEPS];
        size_t count = 1 + next_random(&random, MOST_STEPS), working = 0, going = 0;
        for (size_t i = 0; i < count; i++)
            claims[i] = random_runner(&random, i + 1);
        for (size_t i = 0; i < count; i++) {
            enum run_order order = order_for(claims, count, i);
            bool is_idle = claims[i].flags & CLAIM_IDLE;
            assert_false(order == RUN_LATER && (claims[i].flags & CLAIM_UNREPEATABLE));
            assert_false(order == RUN_PAUSED && is_idle);
            working += !is_idle;
            going += !is_idle && order == RUN_ON;
            orders[order]++;
        }
        assert_true(going || !working);
    }
    assert_true(orders[RUN_PAUSED] > 1000 && orders[RUN_LATER] > 1000);
}

TEST(the_youngest_is_paused_and_then_ended_unless_it_cannot_be) {
    struct claim claims[3];
    for (size_t i = 0; i < COUNT(claims); i++)
        claims[i] = (struct claim){i + 1,           .flags = CLAIM_RUNNING,
                                   .in_use = 30,    .expected = 35,
                                   .started_ns = i, .allowances = {{POOL_MACHINE, LIMIT, LIMIT}}};
    assert_int_equal(order_for(claims, 3, 1), RUN_ON);
    assert_int_equal(order_for(claims, 3, 2), RUN_PAUSED);
    claims[0].in_use = 60;
    assert_int_equal(order_for(claims, 3, 1), RUN_PAUSED);
    assert_int_equal(order_for(claims, 3, 2), RUN_LATER);
    claims[2].flags |= CLAIM_UNREPEATABLE | CLAIM_PAUSED;
    assert_int_equal(order_for(claims, 3, 0), RUN_ON);
    assert_int_equal(order_for(claims, 3, 1), RUN_LATER);
    claims[0].in_use = 80;
    assert_int_equal(order_for(claims, 3, 0), RUN_LATER);
    assert_int_equal(order_for(claims, 3, 2), RUN_PAUSED);
}

static struct step *step_under(const char *budget) {
    struct step *step = ARENA_NEW(arena, struct step, 1);
    struct settings *settings = ARENA_NEW(arena, struct settings, 1);
    settings->of[SETTING_MEMORY] = (struct setting){.text = budget, .origin = "CCSHIM_MEMORY"};
    *step = (struct step){.arena = arena,
                          .settings = settings,
                          .store = ARENA_NEW(arena, struct store, 1),
                          .cwd = test_directory,
                          .compiler = {"gcc", "/usr/bin/gcc", NULL},
                          .command = command_parse(arena, split("-c a.c")),
                          .stdin_fd = -1};
    store_init(step->store, folder_at(arena, test_directory, 1 << 30));
    unsetenv("CCSHIM_INSIDE");
    return step;
}

TEST(trying_says_no_while_the_room_is_taken) {
    const struct step *step = step_under("1");
    struct admission admission = {0};
    int taken[2] = {-1, -1}, released[2] = {-1, -1};
    char byte = 0;
    assert_true(make_pipe(taken) && make_pipe(released));
    pid_t holder = fork();
    if (holder == 0) {
        close(released[1]);
        governor_admit(&admission, step, NULL);
        write_all(taken[1], &byte, 1);
        while (poll(&(struct pollfd){released[0], POLLIN, 0}, 1, RUN_TICK_MS) == 0)
            running_tick(&admission.throttle, REPEAT_UNSAFE);
        _exit(0);
    }
    close(taken[1]);
    assert_int_equal(read(taken[0], &byte, 1), 1);
    assert_false(governor_try_admit(&admission, step));
    assert_int_equal(admission.reservations.copy_count, 0);
    close(released[1]);
    assert_int_equal(waitpid(holder, NULL, 0), holder);

    /* Another build of the user's may be running a step alone just now. */
    for (int tries = 0; tries < 600 && !governor_try_admit(&admission, step); tries++)
        poll(NULL, 0, RUN_TICK_MS);
    assert_true(admission.is_admitted);
    governor_admit(&admission, step, NULL);
    assert_int_equal(admission.waited_us, 0);
    governor_leave(&admission, NULL);
}

TEST(there_is_no_room_to_spare_beyond_the_budget) {
    static const uint64_t terabyte = 1ULL << 40;
    FOR_STRINGS (budget, STRINGS("1000G", "off")) {
        struct admission admission = {0};
        assert_false(governor_has_room_for(&admission, 1));
        governor_admit(&admission, step_under(budget), NULL);
        assert_false(governor_has_room_for(&admission, 64 * terabyte));
        governor_leave(&admission, NULL);
    }
}

static const char *described(const char *budget) {
    const struct step *step = step_under(budget);
    const char *problem, *text = governor_describe(step->settings, &step->store->folder, &problem);
    assert_null(problem);
    return text;
}

TEST(the_description_names_the_budget_and_its_origin) {
    assert_string_equal(described("off"), "no budget (memory = off from CCSHIM_MEMORY)");
    assert_non_null(strstr(described("1536M"), "1.5 GiB (memory = 1536M from CCSHIM_MEMORY); "));
    assert_non_null(strstr(described("50%"), "(memory = 50% from CCSHIM_MEMORY, of "));
    assert_non_null(strstr(described("auto"), " available of "));
}

MAIN(CASE(a_busy_build_keeps_the_budget_and_starves_no_step),
     CASE(no_room_is_due_while_an_idle_step_is_in_the_way),
     CASE(a_step_at_work_always_goes_on_and_none_is_ended_unsafely),
     CASE(the_youngest_is_paused_and_then_ended_unless_it_cannot_be),
     CASE(trying_says_no_while_the_room_is_taken),
     CASE(there_is_no_room_to_spare_beyond_the_budget),
     CASE(the_description_names_the_budget_and_its_origin))
