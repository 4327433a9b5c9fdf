#include "wrapper/result/portable.h"

#include "cache/store/imported.h"
#include "cache/trace/content_sha256.h"
#include "wrapper/result/crashes.h"
#include "wrapper/result/host_local.h"
#include "wrapper/result/save.h"
#include "wrapper/step/infer.h"

/* Empty unless the step read this very cache. */
static struct bytes describe_libraries(struct arena *arena, struct bytes loader_cache,
                                       struct bytes facts, struct strvec roots) {
    struct recording stored = {0};
    struct buffer libraries = {.arena = arena};
    if (loader_cache.size && facts_decode(arena, facts, roots, &stored.facts, &stored.fact_count))
        FOR_FACTS (fact, &stored)
            if (!libraries.size && !strcmp(fact->path, LOADER_CACHE) &&
                digest_equal(fact->content.digest, digest_of(loader_cache, 0)))
                put_cas_digest(&libraries, loader_cache_digest(arena, loader_cache, stored.facts,
                                                               stored.fact_count));
    return buffer_bytes(&libraries);
}

static bool make_result(struct arena *arena, struct bytes loader_cache,
                        struct stored_entry *entry) {
    struct result result = {.fds = NULL};
    struct trace *trace = &result.trace;
    struct constraints *constraints = &result.constraints;
    if (!trace_decode(arena, entry->content, trace) || trace->effect_count > MOST_SAVED_EFFECTS ||
        !constraints_decode(arena, trace->constraints, constraints) ||
        !facts_strip(arena, constraints->roots, &trace->facts))
        return false;
    if (!trace->libraries.size)
        trace->libraries =
            describe_libraries(arena, loader_cache, trace->facts, constraints->roots);
    trace->constraints = constraints_encode(arena, constraints);
    trace_forget_old_outputs(trace);
    trace->is_imported = true;
    entry->content = trace_encode(arena, trace);
    for (size_t i = 0; i < result_blob_count(&result); i++)
        if (result_blob(&result, i)->size)
            *ARENA_PUSH(arena, entry->blobs, entry->blob_count) = *result_blob(&result, i);
    return true;
}

bool portable_make(struct arena *arena, struct bytes loader_cache, struct stored_entry *entry) {
    entry->blobs = NULL;
    entry->blob_count = 0;
    return make_result(arena, loader_cache, entry) || crash_make_portable(arena, &entry->content);
}

bool stored_decode(const struct step *step, struct bytes content, struct trace *trace,
                   struct constraints *constraints) {
    if (!trace_decode(step->arena, content, trace) ||
        !constraints_decode(step->arena, trace->constraints, constraints))
        return false;
    if (!trace->is_imported)
        return true;
    struct host_local host = host_local_of(step, trace, constraints);
    host_local_drop_searches(&host, constraints);
    trace_forget_old_outputs(trace);
    return true;
}

struct exemptions {
    const struct trace *trace;
    struct host_local host;
};

struct exemptions *exemptions_of(const struct step *step, const struct trace *trace,
                                 const struct constraints *constraints) {
    struct exemptions *exemptions = ARENA_NEW(step->arena, struct exemptions, 1);
    exemptions->trace = trace;
    if (trace->is_imported)
        exemptions->host = host_local_of(step, trace, constraints);
    return exemptions;
}

static bool finds_same_libraries(const struct step *step, const struct trace *trace) {
    struct recording stored = {0};
    struct reader libraries = reader_of(trace->libraries);
    return trace->libraries.size &&
           facts_decode(step->arena, trace->facts, step->roots, &stored.facts,
                        &stored.fact_count) &&
           cas_digest_equal(get_cas_digest(&libraries),
                            content_of_loader_cache(step->arena, stored.facts, stored.fact_count));
}

bool fact_is_exempt(const struct fact *fact, void *context) {
    const struct exemptions *exemptions = context;
    return exemptions->trace->is_imported &&
           (!strcmp(fact->path, LOADER_CACHE)
                ? finds_same_libraries(exemptions->host.step, exemptions->trace)
                : is_host_local(&exemptions->host, fact));
}

/* All facts are tried first, since leaving out one that has an alias spoils the sum of aliases. */
bool stored_facts_hold(const struct step *step, const struct trace *trace,
                       const struct constraints *constraints, struct check *check) {
    if (facts_check(check, trace->facts))
        return true;
    if (!trace->is_imported)
        return false;
    check->is_exempt = fact_is_exempt;
    check->context = exemptions_of(step, trace, constraints);
    return (!check->path ||
            fact_is_exempt(&(struct fact){check->path, .asks = check->asks}, check->context)) &&
           facts_check(check, trace->facts);
}
