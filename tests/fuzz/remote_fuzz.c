/* What comes from other machines: selectors, records, jobs and workers' reports. The first two go
 * through a whole look-up, with this file in the agent's place. */
#include "tests/fuzz/harness.h"

#include "cache/trace/facts.h"
#include "cache/trace/portable_facts.h"
#include "wrapper/remote_cache/remote.h"
#include "wrapper/remote_cache/validate.h"
#include "wrapper/remote_exec/verify_inputs.h"
#include "wrapper/result/restore.h"

enum part { SELECTOR, RECORD, JOB, REPORT, PART_COUNT };

static const struct bytes object = {"object", 6};
static struct bytes published[RECORD + 1], served[RECORD + 1];

static int file_with(struct arena *arena, struct bytes content) {
    int fd = create_scratch(arena);
    REQUIRE(write_all(fd, content.data, content.size));
    return fd;
}

static void attach(struct arena *arena, struct message *reply, const char *name,
                   struct bytes content) {
    file_list_add(arena, &reply->download.files, name, cas_digest_of(content));
    reply->fds[reply->fd_count++] = file_with(arena, content);
}

/* The spool starts with the selector and the record. */
static void take_publication(const struct message *request) {
    static struct arena lasting;
    for (size_t part = SELECTOR, offset = 0; part <= RECORD; offset += published[part++].size) {
        size_t size = request->publication.files.items[part].digest.size;
        char *data = arena_alloc(&lasting, size);
        REQUIRE(read_at(request->fds[0], data, size, offset, &size));
        published[part] = served[part] = (struct bytes){data, size};
    }
}

bool __wrap_client_call(struct client *client, const struct message *request,
                        struct message *reply) {
    *reply = (struct message){MESSAGE_DOWNLOAD, .download.flaw = ""};
    if (request->kind == MESSAGE_PUBLISH) {
        take_publication(request);
    } else if (request->kind == MESSAGE_FIND) {
        attach(client->arena, reply, SELECTOR_FILE, served[SELECTOR]);
    } else {
        attach(client->arena, reply, RECORD_FILE, served[RECORD]);
        attach(client->arena, reply, "2", object);
    }
    return true;
}

int __wrap_agent_folder_scratch(const struct folder *home) {
    return create_scratch(home->arena);
}

bool __real_question_answer(struct memo *memo, struct fact *fact);

bool __wrap_question_answer(struct memo *memo, struct fact *fact) {
    return !leads_outside(fact->path) && __real_question_answer(memo, fact);
}

static struct step *planned_step(struct arena *arena) {
    struct step *step = pretend_step(
        arena, 0, strvec_split(arena, "-c a.c -MD -MF a.d -I/project/include -Wl,-Map=m", ' '));
    step->stdin_fd = -1;
    REQUIRE(step_plan(step, &(struct bypass){0}));
    return step;
}

static bool look_up(const struct step *step) {
    struct remote remote = {.client = client_new(step->arena, step->settings, NULL, NULL)};
    struct result result;
    struct hit hit;
    if (!remote_look_up(&remote, step, &result))
        return false;
    restore_prepare(&hit, step, &result.trace);
    for (size_t i = 0; i < result.trace.effect_count; i++)
        REQUIRE(result.trace.effects[i].role || strcmp(result.trace.effects[i].path, "a.c") != 0);
    facts_encode(step->arena, result.facts, result.fact_count, step->roots, 0, &(uint64_t){0});
    constraints_encode(step->arena, &result.constraints);
    result_close(&result);
    return true;
}

void fuzz_seeds(struct arena *arena) {
    put_file("a.c", bytes_of("int a;\n"));
    struct step *step = planned_step(arena);
    struct fact facts[] = {{"a.c", .asks = ASK_READ}, {"a.h", .asks = ASK_READ}};
    for (size_t i = 0; i < COUNT(facts); i++)
        REQUIRE(question_answer(&step->store->memo, &facts[i]));
    struct effect effect = {"a.o", .suits_plain = true, .mode = 0644,
                            .blob = {digest_of(object, 0), object.size}};
    int fds[] = {-1, -1, file_with(arena, object)};
    struct result result = {{.effects = &effect, .effect_count = 1},
                            {.roots = step->roots,
                             .root_flags = arena_alloc(arena, step->roots.count),
                             .searches = strvec_split(arena, "none ", ' ')},
                            facts,
                            COUNT(facts),
                            0,
                            .fds = fds};
    constraints_add(&result.constraints, step, CONTEXT_CWD);
    struct remote remote = {.client = client_new(arena, step->settings, NULL, NULL)};
    remote_publish(&remote, step, &result);
    REQUIRE(look_up(step));
    seed_as(arena, SELECTOR, published[SELECTOR]);
    seed_as(arena, RECORD, published[RECORD]);

    struct node node = {NODE_FILE, "/project/a.c", "in/0", false, 1};
    struct job job = {"/project", "gcc", "a.o", step->command.typed, .nodes = &node, 1};
    struct worker_report worker = {
        "", {.recording = {facts, COUNT(facts), NULL, 0}}, .trace = result.trace};
    seed_as(arena, JOB, job_encode(arena, &job));
    seed_as(arena, REPORT, worker_report_encode(arena, &worker));
}

static void try_report(const struct step *step, struct bytes encoded) {
    struct worker_report worker;
    if (!worker_report_decode(step->arena, encoded, &worker))
        return;
    validate_outputs(step, &worker.trace);
    struct input_check check = verify_inputs(step, &worker);
    const struct recording *recording = &worker.report.recording;
    input_check_objection(
        &check, &(struct result){.facts = recording->facts, .fact_count = recording->fact_count});
}

void fuzz_one(struct arena *arena, struct bytes input) {
    enum part part = take_byte(&input) % PART_COUNT;
    struct job job;
    if (part == REPORT) {
        try_report(planned_step(arena), input);
    } else if (part == JOB) {
        REQUIRE(!job_decode(arena, input, &job) ||
                job_decode(arena, job_encode(arena, &job), &job));
    } else {
        memcpy(served, published, sizeof served);
        served[part] = input;
        look_up(planned_step(arena));
    }
}
