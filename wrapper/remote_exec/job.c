#include "wrapper/remote_exec/job.h"

#include "cache/trace/layout.h"
#include "wrapper/remote_cache/validate.h"

enum { JOB_VERSION = 1, MOST_FACTS = 200000 };

struct bytes job_encode(struct arena *arena, const struct job *job) {
    struct buffer buffer = {.arena = arena};
    const char *texts[] = {job->cwd, job->compiler, job->output};
    put_number(&buffer, JOB_VERSION);
    for (size_t i = 0; i < COUNT(texts); i++)
        put_string(&buffer, texts[i]);
    put_strvec(&buffer, job->argv);
    put_strvec(&buffer, job->environment);
    put_number(&buffer, job->merged);
    for (size_t i = 0; i < COUNT(job->columns); i++)
        put_number(&buffer, job->columns[i]);
    for (size_t i = 0; i < job->node_count; i++) {
        const struct node *node = &job->nodes[i];
        put_number(&buffer, node->kind);
        put_string(&buffer, node->path);
        put_string(&buffer, node->target);
        put_number(&buffer, node->executable);
        put_word(&buffer, (uint64_t)node->mtime_ns);
    }
    return buffer_bytes(&buffer);
}

bool job_decode(struct arena *arena, struct bytes encoded, struct job *job) {
    struct reader reader = reader_of(encoded);
    const char **texts[] = {&job->cwd, &job->compiler, &job->output};
    *job = (struct job){0};
    if (get_number(&reader) != JOB_VERSION)
        return false;
    for (size_t i = 0; i < COUNT(texts); i++)
        *texts[i] = get_string(&reader);
    job->argv = get_strvec(arena, &reader);
    job->environment = get_strvec(arena, &reader);
    job->merged = get_number(&reader);
    for (size_t i = 0; i < COUNT(job->columns); i++)
        job->columns[i] = (unsigned)get_number(&reader);
    while (reader_more(&reader)) {
        struct node *node = ARENA_PUSH(arena, job->nodes, job->node_count);
        node->kind = (enum node_kind)(get_number(&reader) % NODE_KIND_COUNT);
        node->path = get_string(&reader);
        node->target = get_string(&reader);
        node->executable = get_number(&reader);
        node->mtime_ns = (int64_t)get_word(&reader);
    }
    return !reader.failed;
}

struct bytes worker_report_encode(struct arena *arena, const struct worker_report *worker) {
    const struct report *report = &worker->report;
    struct buffer buffer = {.arena = arena};
    put_number(&buffer, JOB_VERSION);
    put_string(&buffer, worker->problem);
    put_number(&buffer, (unsigned)report->wait_status);
    put_number(&buffer, report->bypass.reason);
    put_string(&buffer, report->bypass.subject ? report->bypass.subject : "");
    put_number(&buffer, report->observations.programs);
    put_number(&buffer, report->observations.clock_readers);
    put_number(&buffer, report->observations.read_processor);
    put_number(&buffer, report->observations.read_environment);
    put_cas_digest(&buffer, worker->loader_cache);
    put_bytes(&buffer, remote_encode_trace(arena, &worker->trace));
    for (size_t i = 0; i < report->recording.fact_count; i++) {
        struct fact fact = report->recording.facts[i];
        fact.stamp = 0;
        put_fact(&buffer, &fact, false);
        put_number(&buffer, (fact.asks & ASK_VERBATIM) != 0);
        put_number(&buffer, (uint64_t)fact.mtime_ns);
    }
    return buffer_bytes(&buffer);
}

bool worker_report_decode(struct arena *arena, struct bytes encoded, struct worker_report *worker) {
    struct reader reader = reader_of(encoded);
    struct report *report = &worker->report;
    struct recording *recording = &report->recording;
    *worker = (struct worker_report){.problem = ""};
    if (get_number(&reader) != JOB_VERSION)
        return false;
    worker->problem = get_string(&reader);
    report->wait_status = (int)(get_number(&reader) & 0xffff);
    report->bypass.reason = (enum reason)(get_number(&reader) % REASON_COUNT);
    const char *subject = get_string(&reader);
    report->bypass.subject = *subject ? subject : NULL;
    report->observations.programs = (unsigned)get_number(&reader);
    report->observations.clock_readers = (unsigned)get_number(&reader);
    report->observations.read_processor = get_number(&reader);
    report->observations.read_environment = get_number(&reader);
    worker->loader_cache = get_cas_digest(&reader);
    if (!remote_decode_trace(arena, get_bytes(&reader), &worker->trace))
        return false;
    recording->effects = worker->trace.effects;
    recording->effect_count = worker->trace.effect_count;
    while (reader_more(&reader) && recording->fact_count < MOST_FACTS) {
        struct fact *fact = ARENA_PUSH(arena, recording->facts, recording->fact_count);
        get_fact(&reader, fact, &(bool){false});
        fact->stamp = 0;
        fact->asks |= get_number(&reader) ? ASK_VERBATIM : 0;
        fact->mtime_ns = (int64_t)get_number(&reader);
    }
    return !reader.failed && !reader_more(&reader);
}
