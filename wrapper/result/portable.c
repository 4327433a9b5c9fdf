#include "wrapper/result/portable.h"

#include "cache/store/imported.h"
#include "cache/trace/content_sha256.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/result/crashes.h"
#include "wrapper/result/host_local.h"
#include "wrapper/result/save.h"
#include "wrapper/step/infer.h"

#define SEAL "=sha256:"

/* Only a field that environment_field made changes. */
static const char *sealed(struct arena *arena, const char *field) {
    enum { DIGITS = 2 * DIGEST_SIZE };
    const char *value = *field == *FIELD_VARIABLE ? strchr(field, '=') : NULL;
    if (!value || strlen(value + 1) != DIGITS || strspn(value + 1, "0123456789abcdef") != DIGITS)
        return field;
    return arena_format(arena, "%.*s" SEAL "%s", (int)(value - field), field,
                        cas_digest_hex(arena, cas_digest_of(bytes_of(field))));
}

/* One whose variable differs here stays sealed, and so equals no field of the step's. */
static const char *unsealed(const struct step *step, const char *field) {
    struct arena *arena = step->arena;
    const char *seal = *field == *FIELD_VARIABLE ? strstr(field, SEAL) : NULL;
    const char *name = seal ? arena_copy(arena, field + 1, (size_t)(seal - field - 1)) : NULL;
    const char *value = name ? step_variable(step, name) : NULL;
    const char *own =
        value ? environment_field(arena, arena_format(arena, "%s=%s", name, value)) : NULL;
    return own && !strcmp(sealed(arena, own), field) ? own : field;
}

/* Seals the fields; or with a step, unseals them. */
static void convert_fields(struct arena *arena, const struct step *step, struct strvec fields) {
    for (size_t i = 0; i < fields.count; i++)
        fields.items[i] = step ? unsealed(step, fields.items[i]) : sealed(arena, fields.items[i]);
}

static void convert_constraints(struct arena *arena, const struct step *step,
                                struct constraints *constraints) {
    struct reader reader = reader_of(constraints->key_fields);
    struct strvec key_fields = get_strvec(arena, &reader);
    struct buffer encoded = {.arena = arena};
    for (int part = 0; part < CONTEXT_COUNT; part++)
        convert_fields(arena, step, constraints->context_fields[part]);
    if (reader.failed)
        return;
    convert_fields(arena, step, key_fields);
    put_strvec(&encoded, key_fields);
    buffer_add(&encoded, reader.next, (size_t)(reader.end - reader.next));
    constraints->key_fields = buffer_bytes(&encoded);
}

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
    convert_constraints(arena, NULL, constraints);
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
    if (bytes_contain(trace->constraints, SEAL))
        convert_constraints(step->arena, step, constraints);
    struct host_local host = host_local_of(step, trace, constraints);
    host_local_drop_searches(&host, constraints);
    trace_forget_old_outputs(trace);
    return true;
}

bool has_sealed_variable(const struct constraints *constraints) {
    for (int part = 0; part < CONTEXT_COUNT; part++)
        for (size_t i = 0; i < constraints->context_fields[part].count; i++)
            if (matches_any(constraints->context_fields[part].items[i], FIELD_VARIABLE "*") &&
                strstr(constraints->context_fields[part].items[i], SEAL))
                return true;
    return false;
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
