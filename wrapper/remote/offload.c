#include "wrapper/remote/offload.h"

#include "cache/util/clock.h"
#include "cache/util/paths.h"
#include "wrapper/driver/words.h"
#include "wrapper/lookup.h"
#include "wrapper/mend/probe.h"
#include "wrapper/remote/arrival.h"
#include "wrapper/remote/audit.h"
#include "wrapper/remote/parochial.h"

#include <fcntl.h>

enum { MOST_ROUNDS = 8, MOST_FAILURES = 5, UNFIT_SECONDS = 60 };
#define INPUTS_LIMIT (2ULL << 30)

static void stay_local(struct offload *offload, const char *why) {
    offload->state = OFFLOAD_LOCAL;
    offload->why_local = why;
}

/* The failures running of one compiler's steps. A few, or one that would befall them all, keep them
 * local. */
struct streak {
    int64_t when, failures;
};

static struct bytes streak_key(const struct step *step) {
    return bytes_of(arena_concat(step->arena, home_socket_name(step->arena, step->settings),
                                 step->compiler.path));
}

static unsigned recent_failures(const struct step *step) {
    struct streak streak;
    int64_t now = clock_wall_ns() / NS_PER_SECOND;
    bool is_recent = memo_get(&step->store->memo, MEMO_WORKERS_UNFIT, streak_key(step), &streak,
                              sizeof streak) &&
                     streak.when <= now && now - streak.when < UNFIT_SECONDS;
    return is_recent ? (unsigned)streak.failures : 0;
}

static void set_failures(const struct step *step, unsigned failures) {
    const struct streak streak = {clock_wall_ns() / NS_PER_SECOND, failures};
    memo_put(&step->store->memo, MEMO_WORKERS_UNFIT, streak_key(step), &streak, sizeof streak);
}

/* `weight` is 0 for what the agent sees to, 1 for a failure, or MOST_FAILURES. NULL is the client's
 * trouble. */
static void fail(struct offload *offload, unsigned weight, const char *trouble) {
    if (weight)
        set_failures(offload->step, recent_failures(offload->step) + weight);
    remote_note(offload->remote, trouble);
    stay_local(offload, "remote execution failed");
}

static bool take_seat(struct offload *offload, enum seat seat) {
    struct client *client = &offload->remote->client;
    struct message reply = {.kind = MESSAGE_BEAT};
    bool heard = client_send(client, &(struct message){MESSAGE_SEAT, .number = seat});
    while (heard && reply.kind != MESSAGE_DONE) {
        flight_beat(offload->flight);
        heard = client_receive(client, &reply);
    }
    return heard;
}

void offload_await_core(struct offload *offload) {
    if (!offload->is_seated && !probe_of(offload->step))
        take_seat(offload, SEAT_COMPILE);
}

static void send_errand(struct offload *offload) {
    struct message request = errand_request(&offload->view);
    offload->rounds++;
    offload->is_seated = false;
    if (offload->view.size > INPUTS_LIMIT)
        stay_local(offload, "its inputs are too large to send");
    else if (!client_send(&offload->remote->client, &request))
        fail(offload, 0, NULL);
}

static bool scan_further(struct offload *offload) {
    bool scanned;
    do {
        offload->scan = scan_next(&offload->view, offload->scan);
        scanned = scan_run(&offload->view, offload->scan);
    } while (!scanned && offload->scan == SCAN_SHALLOW);
    return scanned;
}

static void scan_and_send(struct offload *offload) {
    if (!take_seat(offload, SEAT_SCAN))
        fail(offload, 0, NULL);
    else if (!scan_further(offload))
        stay_local(offload, "its inputs could not be scanned");
    else
        send_errand(offload);
}

static const char *obstacle_in(const struct step *step, const struct terms *terms,
                               const struct trace *trace) {
    return arrival_is_confined(step, trace) ? errand_obstacle_in(terms)
                                            : "it writes files that a worker may not";
}

static bool has_same_flags(const struct step *step, const struct terms *terms) {
    struct reader reader = reader_of(terms->recipe);
    struct strvec before = get_strvec(step->arena, &reader);
    bool same = before.count == step->recipe.count;
    for (size_t i = 0; same && i < before.count; i++)
        same = *before.items[i] == *WORD_CONTENT || !strcmp(before.items[i], step->recipe.items[i]);
    return same;
}

static bool works_in_borrowed_folder(struct view *view) {
    const char *output = step_output(view->step);
    return view_borrows(view, ".") || view_borrows(view, temporary_directory()) ||
           (output && view_borrows(view, path_parent(view->step->arena, output)));
}

void offload_begin(struct offload *offload) {
    const struct step *step = offload->step;
    struct terms terms;
    struct findings earlier;
    const char *obstacle = errand_obstacle(step);
    bool has_precedent = !obstacle && lookup_precedent(step, &terms, &earlier);
    if (has_precedent && has_same_flags(step, &terms))
        obstacle = obstacle_in(
            step, &terms,
            &(struct trace){.effects = earlier.effects, .effect_count = earlier.effect_count});
    if (!obstacle && recent_failures(step) >= MOST_FAILURES)
        obstacle = "the workers failed this compiler a moment ago; see ccshim doctor";
    /* There is no use in scanning for a server that has just failed the lookup. */
    enum fault fault = offload->remote->client.fault;
    if (!obstacle && fault != FAULT_OTHER && fault != FAULT_SLOW)
        obstacle = "the server is out of service";
    if (obstacle) {
        stay_local(offload, obstacle);
        return;
    }
    offload->view = view_new(step);
    if (works_in_borrowed_folder(&offload->view)) {
        stay_local(offload, "it runs in one of the system's folders");
    } else if (!view_send_self(&offload->view)) {
        stay_local(offload, "ccshim cannot read its own program, to send it");
    } else if (has_precedent) {
        view_add_facts(&offload->view, &earlier);
        send_errand(offload);
    } else {
        scan_and_send(offload);
    }
}

static bool spool_input(const struct view *view, uint64_t index, int spool) {
    struct stat status;
    struct cas_digest now;
    if (index >= view->sources.count)
        return false;
    struct cas_digest digest = view->inputs.items[index].digest;
    int fd = open_regular(AT_FDCWD, view->sources.items[index], &status);
    bool same = fd >= 0 && cas_digest_file(fd, 0, digest.size, spool, &now) &&
                cas_digest_equal(now, digest);
    close_fd(&fd);
    return same;
}

static void supply(struct offload *offload, const struct message *need) {
    struct client *client = &offload->remote->client;
    struct message spool = {MESSAGE_SUPPLY, .files = {home_scratch(&client->home)},
                            .file_count = 1};
    bool whole = true;
    for (size_t i = 0; whole && i < need->item_count; i++)
        whole = spool_input(&offload->view, need->items[i].number, spool.files[0]);
    if (!whole) {
        client_close(client);
        offload->is_seated = false;
        stay_local(offload, "an input changed, or could not be copied");
    } else if (!client_send(client, &spool)) {
        fail(offload, 0, NULL);
    }
    message_close_files(&spool);
}

/* Returns false if the worker had all that it looked for. */
static bool send_again(struct offload *offload, const struct audit *audit) {
    struct view *view = &offload->view;
    size_t changes = view->changes;
    bool lacked = false;
    FOR_FACTS (fact, &audit->disputed) {
        view_grant(view, fact->path, fact->asks);
        lacked |= (fact->asks & ASK_READ) && !view_borrows(view, fact->path);
    }
    if (lacked && offload->scan == SCAN_SHALLOW)
        scan_distrust_shallow(offload->step);
    if (offload->is_racing || offload->rounds == MOST_ROUNDS)
        return false;
    /* One header that is new may well include others. */
    if (lacked &&
        (offload->scan < SCAN_LISTED || (offload->scan == SCAN_LISTED && view->changes == changes)))
        scan_and_send(offload);
    else if (view->changes != changes)
        send_errand(offload);
    else
        return false;
    return true;
}

/* Returns false if the worker's own folders are not to blame. */
static bool blame_worker(struct offload *offload, const struct audit *audit,
                         const char *objection) {
    bool is_program = false;
    const char *path = audit_foreign_file(audit, &offload->view, &is_program);
    if (objection && !is_program)
        path = view_borrows(&offload->view, objection) ? objection : NULL;
    if (path)
        fail(offload, is_program ? MOST_FAILURES : 1,
             arena_format(offload->step->arena,
                          WORKER_TROUBLE "has another compiler or other system headers: "
                                         "its %s is not the same as this machine's",
                          path));
    return path;
}

static struct capture capture_of(const struct step *step, const struct product *product) {
    struct capture capture = capture_new(step->arena, true);
    capture.merged = capture_would_merge();
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        capture.channels[stream].copy = product->fds[stream];
        capture.channels[stream].size = product->trace.streams[stream].size;
    }
    return capture;
}

/* Returns NULL, or why the result is of no use whatever its facts. */
static const char *bind_product(struct offload *offload, struct worker_report *worker) {
    const struct step *step = offload->step;
    struct product *product = &offload->product;
    struct report *report = &worker->report;
    struct capture capture = capture_of(step, product);
    if (report->refusal.reason ||
        !bind_result(step, &(struct result){report, &capture, product->fds + STREAM_COUNT},
                     &product->terms, &report->refusal))
        return report->refusal.subject
                   ? arena_format(step->arena, "%s (%.300s)", reason_text(report->refusal.reason),
                                  report->refusal.subject)
                   : reason_text(report->refusal.reason);
    product->facts = report->findings.facts;
    product->fact_count = report->findings.fact_count;
    drop_parochial_facts(step, product);
    return obstacle_in(step, &product->terms, &product->trace);
}

static void weigh(struct offload *offload, struct worker_report *worker) {
    struct audit audit = audit_facts(offload->step, worker);
    bool failed = worker->report.wait_status;
    const char *obstacle = failed ? NULL : bind_product(offload, worker);
    const char *objection = failed || obstacle ? NULL : audit_objection(&audit, &offload->product);
    if (obstacle)
        stay_local(offload, obstacle);
    else if (!failed && !objection && audit.same_likenesses)
        offload->state = OFFLOAD_DONE;
    else if (send_again(offload, &audit) ||
             ((failed || objection) && blame_worker(offload, &audit, objection)))
        return;
    else if (failed)
        stay_local(offload, "it failed on the worker, and errors are confirmed here");
    else
        stay_local(offload, objection
                                ? arena_format(offload->step->arena,
                                               "%s was not the same on the worker", objection)
                                : "two of its files are one here, and were not on the worker");
}

static void conclude(struct offload *offload, struct message *reply) {
    struct arena *arena = offload->step->arena;
    struct worker_report worker;
    bool sound = worker_report_decode(arena, arrival_record(arena, reply), &worker);
    offload->product = (struct product){.trace = worker.trace, .started_ns = clock_wall_ns()};
    for (size_t i = 0; sound && i < worker.trace.effect_count; i++)
        sound = worker.trace.effects[i].role == OUTPUT_LITERAL;
    if (sound && *worker.problem)
        fail(offload, MOST_FAILURES,
             arena_format(arena, WORKER_TROUBLE "could not run the compiler: %.300s",
                          worker.problem));
    else if (!sound || !arrival_take_files(offload->step, reply, &offload->product))
        fail(offload, 1, "the worker's result is malformed");
    else
        weigh(offload, &worker);
    if (offload->state != OFFLOAD_DONE)
        product_close(&offload->product);
    else if (recent_failures(offload->step))
        set_failures(offload->step, 0);
}

void offload_advance(struct offload *offload) {
    struct client *client = &offload->remote->client;
    struct message reply;
    flight_beat(offload->flight);
    /* While a compiler is at work, here or on a worker, the step is not waiting. */
    if (offload->is_racing)
        client->wait = wait_begin();
    if (!client_receive(client, &reply))
        fail(offload,
             client->socket < 0 || client->fault == FAULT_UNREACHABLE ? 0
             : client->fault == FAULT_OTHER                           ? 1
                                                                      : MOST_FAILURES,
             NULL);
    else if (reply.kind == MESSAGE_BEAT && reply.number)
        client->wait = wait_begin();
    else if (reply.kind == MESSAGE_SEATED)
        offload->is_seated = true;
    else if (reply.kind == MESSAGE_NEED)
        supply(offload, &reply);
    else if (reply.kind == MESSAGE_DONE)
        conclude(offload, &reply);
    message_close_files(&reply);
}

void offload_end(struct offload *offload) {
    if (offload->state == OFFLOAD_RUNNING) {
        client_close(&offload->remote->client);
        stay_local(offload, "a local core finished first");
    }
    product_close(&offload->product);
}
