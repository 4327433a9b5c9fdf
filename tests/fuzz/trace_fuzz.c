/* A stored entry and its parts, decoded and then set against a step as a look-up would. */
#include "tests/fuzz/harness.h"

#include "cache/store/schema.h"
#include "cache/trace/facts.h"
#include "cache/trace/recorder.h"
#include "cache/util/clock.h"
#include "wrapper/result/restore.h"

#include <unistd.h>

enum part { ENTRY, TRACE, CONSTRAINTS, FACTS, PART_COUNT };

static struct step *planned_step(struct arena *arena) {
    struct step *step =
        pretend_step(arena, 0, strvec_split(arena, "-c a.c -MD -DA=1 -DB -I/project/include", ' '));
    REQUIRE(step_plan(step, &(struct bypass){0}));
    return step;
}

static struct bytes sample_facts(const struct step *step) {
    struct bypass bypass = {0};
    struct recording recording;
    put_file("a.c", bytes_of("int a; /* b */\n"));
    put_file("twin.c", bytes_of("int a; /* b */\n"));
    mkdir("folder", 0755);
    REQUIRE(symlink("a.c", "link") == 0 || access("link", F_OK) == 0);
    clock_sleep_us(30000);
    struct recorder *recorder = recorder_new(step->arena, &step->store->memo, ".", &bypass);
    struct strvec paths = strvec_split(step->arena, "a.c twin.c link folder folder/a no/b", ' ');
    for (size_t i = 0; i < paths.count; i++)
        record_ask(recorder, paths.items[i], ASK_READ | ASK_OUTLINE | 1U << i, i % 2);
    REQUIRE(recorder_finish(recorder, true, &recording));
    return facts_encode(step->arena, recording.facts, recording.fact_count, step->roots,
                        clock_wall_ns(), &(uint64_t){0});
}

void fuzz_seeds(struct arena *arena) {
    struct step *step = planned_step(arena);
    struct blob blob = {{1, 2}, 3};
    struct effect effects[] = {{"a.o", OUTPUT_MAIN, .suits_plain = true, .blob = blob},
                               {"folder", .kind = EFFECT_MKDIR, .before = 1}};
    struct constraints constraints = {.roots = strvec_split(arena, "/elsewhere", ' '),
                                      .root_flags = (unsigned char[]){ROOT_CHECKS},
                                      .defines = strvec_split(arena, "f-DA=2 f-DB f-DC=\"d\"", ' '),
                                      .ignores_unused_macros = true,
                                      .searches = strvec_split(arena, "as ", ' ')};
    struct trace trace = {.facts = sample_facts(step), .effects = effects, .effect_count = 2};
    for (int part = 0; part < CONTEXT_COUNT; part++) {
        constraints_add(&constraints, step, part);
        seed_as(arena, CONSTRAINTS, trace.constraints = constraints_encode(arena, &constraints));
        constraints.context = 0;
    }
    seed_as(arena, FACTS, trace.facts);
    seed_as(arena, TRACE, trace_encode(arena, &trace));
    seed_as(arena, ENTRY,
            header_encode(arena, &(struct header){1, &blob, 1, trace_encode(arena, &trace)}));
}

static void try_constraints(const struct step *step, struct bytes encoded, struct bytes facts) {
    struct constraints constraints, again;
    if (!constraints_decode(step->arena, encoded, &constraints))
        return;
    REQUIRE(constraints_decode(step->arena, constraints_encode(step->arena, &constraints), &again));
    REQUIRE(constraints_identity(step->arena, &constraints) ==
            constraints_identity(step->arena, &again));
    constraints_check(step, &constraints, facts, &(struct pending_checks){0});
}

static void try_facts(const struct step *step, struct bytes encoded) {
    struct strvec roots = strvec_split(step->arena, "folder", ' ');
    struct fact *facts;
    size_t count;
    facts_decode(step->arena, encoded, roots, &facts, &count);
    for (size_t i = 0; i < count; i++)
        if (leads_outside(facts[i].path) || strstr(facts[i].path, "//"))
            return;
    facts_check(&(struct check){step->arena, &step->store->memo, roots, .output_count = 0},
                encoded);
}

static void try_trace(const struct step *step, struct bytes encoded) {
    struct trace trace, again;
    struct hit hit;
    if (!trace_decode(step->arena, encoded, &trace))
        return;
    REQUIRE(trace_decode(step->arena, trace_encode(step->arena, &trace), &again));
    REQUIRE(again.effect_count == trace.effect_count && again.facts.size == trace.facts.size);
    restore_prepare(&hit, step, &trace);
    try_constraints(step, trace.constraints, trace.facts);
    try_facts(step, trace.facts);
}

void fuzz_one(struct arena *arena, struct bytes input) {
    enum part part = take_byte(&input) % PART_COUNT;
    const struct step *step = planned_step(arena);
    struct header header;
    if (part == ENTRY && header_decode(arena, input, &header))
        try_trace(step, header.content);
    else if (part == TRACE)
        try_trace(step, input);
    else if (part == CONSTRAINTS)
        try_constraints(step, input, bytes_of(""));
    else if (part == FACTS)
        try_facts(step, input);
}
